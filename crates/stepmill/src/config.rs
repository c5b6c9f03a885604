//! Makes every flag also an environment variable and a key of the `--config` file, in that order of precedence.

use crate::text_file;
use anyhow::{Context, bail};
use clap::builder::BoolishValueParser;
use clap::{Arg, ArgAction, Command, Parser};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

/// Values by the name of their flag.
type FileValues = BTreeMap<String, Vec<String>>;

/// On a usage error, or a request for help, this prints it and exits.
pub fn parse<Cli: Parser>(arguments: &[OsString]) -> anyhow::Result<Cli> {
    let matches = |file: &FileValues| with_sources(Cli::command(), file).get_matches_from(arguments);
    let mut found = matches(&FileValues::new());
    if let Some(path) = found.get_one::<PathBuf>("config") {
        let file = parse_file(&text_file::read(path)?, &Cli::command());
        found = matches(&file.with_context(|| path.display().to_string())?);
    }
    Ok(Cli::from_arg_matches(&found)?)
}

fn with_sources(command: Command, file: &FileValues) -> Command {
    command.mut_args(|arg| flag_with_sources(arg, file)).mut_subcommands(|command| with_sources(command, file))
}

fn flag_with_sources(mut arg: Arg, file: &FileValues) -> Arg {
    let Some(flag) = arg.get_long().map(str::to_owned) else { return arg };
    if matches!(arg.get_action(), ArgAction::SetTrue) {
        arg = arg.value_parser(BoolishValueParser::new());
    }
    let variable = format!("STEPMILL_{}", flag.to_uppercase().replace('-', "_"));
    // Deployment templates write an empty variable where they mean none.
    if std::env::var_os(&variable).is_none_or(|value| !value.is_empty()) {
        arg = arg.env(variable).hide_env_values(true);
    }
    match file.get(&flag) {
        Some(values) => arg.default_values(values.clone()),
        None => arg,
    }
}

fn parse_file(text: &str, command: &Command) -> anyhow::Result<FileValues> {
    let mut file = FileValues::new();
    for (key, value) in text.parse::<toml::Table>()? {
        let name = key.replace('_', "-");
        let Some(flag) = find_flag(command, &name) else {
            bail!("unknown key `{key}`: the keys are the names of flags, such as `listen` or `server`");
        };
        let values = match value {
            toml::Value::Array(items) if matches!(flag.get_action(), ArgAction::Append) => items,
            value => vec![value],
        };
        let texts = values.into_iter().map(|value| match value {
            toml::Value::String(text) => Ok(text),
            toml::Value::Array(_) | toml::Value::Table(_) => bail!("`{key}` takes one text, number or boolean"),
            scalar => Ok(scalar.to_string()),
        });
        file.insert(name, texts.collect::<anyhow::Result<_>>()?);
    }
    Ok(file)
}

fn find_flag<'a>(command: &'a Command, name: &str) -> Option<&'a Arg> {
    let own = command.get_arguments().find(|arg| arg.get_long() == Some(name));
    own.or_else(|| command.get_subcommands().find_map(|command| find_flag(command, name)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cli, serve};
    use clap::CommandFactory;
    use std::time::Duration;

    fn serve_options(file: &str, flags: &[&str]) -> anyhow::Result<serve::Options> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("stepmill.toml");
        std::fs::write(&path, file)?;
        let arguments = ["stepmill", "serve", "--config", path.to_str().unwrap()];
        match parse::<Cli>(&Vec::from_iter(arguments.iter().chain(flags).map(OsString::from)))?.command {
            crate::Command::Serve(options) => Ok(options),
            _ => unreachable!(),
        }
    }

    #[test]
    fn a_flag_beats_the_file_which_beats_the_default() {
        let file =
            "\u{feff}shards = 8\r\nsteps_ahead = 3\r\nallow-egress = ['10.0.0.0/8', '::1']\r\ntenant = 'acme'\r\n";
        let options = serve_options(file, &["--shards", "2"]).unwrap();
        assert_eq!((options.shards, options.steps_ahead), (Some(2), 3));
        assert_eq!(options.allow_egress, ["10.0.0.0/8".parse().unwrap(), "::1/128".parse().unwrap()]);
        assert_eq!(options.retention, Duration::from_secs(30 * 86_400));
    }

    #[test]
    fn a_bad_file_is_refused_with_its_name_and_the_cause() {
        let cases = [
            ("lisen = 'x'", "unknown key `lisen`"),
            ("shards = [1, 2]", "`shards` takes one"),
            ("\nrole = ", "line 2"),
        ];
        for (file, cause) in cases {
            let message = format!("{:#}", serve_options(file, &[]).err().unwrap());
            assert!(message.contains("stepmill.toml") && message.contains(cause), "{message}");
        }
    }

    #[test]
    fn flags_at_any_depth_have_a_variable() {
        let command = with_sources(Cli::command(), &FileValues::new());
        for (flag, variable) in [("data-dir", "STEPMILL_DATA_DIR"), ("limit", "STEPMILL_LIMIT")] {
            assert_eq!(find_flag(&command, flag).unwrap().get_env().unwrap(), variable);
        }
        command.debug_assert();
    }
}
