use super::*;
use crate::{Problem, compile};

fn output(yaml: &str) -> Result<String, Vec<Problem>> {
    let rule = compile(&format!("steps: []\noutput:\n{yaml}"), Some("r")).map_err(|problems| problems.0)?;
    Ok(rule.output.unwrap().render(&[("event", Value::Int(1))]).unwrap().to_json())
}

#[test]
fn scalars_follow_the_core_schema() {
    assert_eq!(
        output("  [no, on, True, ~, 0x1F, 0o17, +3, -0, 1e3, .5, 1_000, 1.2.3, inf, 10:30, 2027-03-01, '1', 18446744073709551615]"),
        Ok(r#"["no","on",true,null,31,15,3,0,1000.0,0.5,"1_000","1.2.3","inf","10:30","2027-03-01","1",18446744073709551615]"#.into())
    );
    assert_eq!(output("  200: &a [1]\n  007: *a\n  null:\n"), Ok(r#"{"200":[1],"007":[1],"null":null}"#.into()));
}

#[test]
fn json_is_read_as_people_write_it() {
    let source = "\u{feff}{\r\n\t\"id\":\"r\",\r\n\t\"steps\":[],\r\n\t\"description\": \"\\ud83d\\ude00 \\/ é\"\r\n}";
    assert_eq!(compile(source, None).unwrap().description.as_deref(), Some("😀 / é"));
}

#[test]
fn what_yaml_would_change_is_refused_with_its_place() {
    for (yaml, line, column, expected) in [
        ("  é: ! event.draft", 3, 6, "tag"),
        ("  a: !!str 1", 3, 6, "tag"),
        ("  a: Fixes #${{ event }}", 3, 6, "swallows"),
        ("  a: Fixes #12 for ${{ event }}", 3, 6, "swallows"),
        ("  a: #${{ event }}\n  b: 1", 3, 4, "swallows"),
        ("  - #${{ event }}\n  - 1", 3, 18, "swallows"),
        ("  a: 1\n  a: 2", 4, 3, "duplicate key `a`"),
        ("  a: -9223372036854775809", 3, 6, "64 bits"),
        ("  a: .inf", 3, 6, "finite"),
        ("  a: 12e999", 3, 6, "too large"),
        ("  a: &x {b: 1}\n  c:\n    <<: *x", 5, 5, "merge key"),
        ("  a: {{ event }}", 3, 7, "${{ }}"),
        ("  a: &x [*x]", 3, 10, "own anchor"),
        ("  a: ${{ true ? 1 : 2 }}", 3, 19, "in quotes: '${{ true ? 1 : 2 }}'"),
        ("  a: \"x\" == event", 3, 10, "in quotes"),
        ("  - ${{ true ? 1 : 2 }}", 3, 5, "in quotes"),
        ("  a:\u{a0}1\n  b: 2", 4, 4, "line 3 has a no-break space"),
        ("  a: 1\r  a: 2", 4, 3, "duplicate key `a`"),
        ("  a: 1\n---\nid: b", 5, 1, "one document"),
    ] {
        let problems = output(yaml).expect_err(yaml);
        assert!(problems[0].to_string().contains(expected), "{yaml}: {problems:?}");
        assert_eq!((problems.len(), problems[0].line, problems[0].column), (1, line, column), "{yaml}");
    }
}

#[test]
fn real_comments_may_mention_expressions() {
    let yaml = "  # ${{ a }}\n  a: '1' # ${{ b }}\n  b: # ${{ c }}\n    - 2 # two\n  c:\n  # ${{ d }}\n";
    assert_eq!(output(yaml), Ok(r#"{"a":"1","b":[2],"c":null}"#.into()));
}

#[test]
fn aliases_and_nesting_are_bounded() {
    let chain = |link: &dyn Fn(usize) -> String| {
        let links: String = (1..40).map(|n| format!("  a{n}: &a{n} {}\n", link(n - 1))).collect();
        format!("  a0: &a0 x\n{links}")
    };
    for (yaml, expected) in [
        (chain(&|n| format!("[*a{n}, *a{n}]")), "limit of 2 MiB"),
        (chain(&|n| format!("{}*a{n}{}", "[".repeat(50), "]".repeat(50))), "limit of 256 levels"),
        (format!("  {}{}", "[".repeat(200), "]".repeat(200)), "limit of 128 levels"),
        (format!("  {}", "[".repeat(100_000)), "limit"),
        (format!("  {}x", "- ".repeat(100_000)), "limit"),
    ] {
        let problems = output(&yaml).unwrap_err();
        assert!(problems[0].message.contains(expected), "{problems:?}");
    }
}

#[test]
fn a_file_is_split_at_its_markers() {
    let file = "\u{feff}%YAML 1.2\r\n---\r\nid: a\r\ntext: |\r\n  ---\r\n---\r\n# nothing\r\n--- # next\r\nsteps: []\r\n...\r\n--- {id: c}\r\n---";
    let documents = split_documents(file);
    let found: Vec<_> = documents.iter().map(|d| (d.first_line, d.source.as_str(), d.name.as_deref())).collect();
    assert_eq!(
        found,
        [(3, "id: a\ntext: |\n  ---\n", Some("a")), (9, "steps: []\n", None), (11, "--- {id: c}\n", Some("c"))]
    );
    assert_eq!(split_documents("id: a\n---\nid: b\nx: y: z\n")[1].problems(None)[0].line, 4);
}
