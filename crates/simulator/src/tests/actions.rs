use super::{seconds, wait};
use crate::{Answer, Setup, Story, World};
use std::time::Duration;
use stepmill_core::{ErrorKind, State, Verdict};
use stepmill_ports::{Table, Topic};

const URL: &str = "http://service";
const OK: Answer = Answer::EchoAfter(Duration::ZERO);

fn calling(settings: &str) -> Story {
    Story::of(&format!("steps: [{{ id: post, action: http.request, with: {{ url: '{URL}' }}, {settings} }}]"))
}

#[test]
fn a_retry_outlives_a_crash_and_keeps_its_key() {
    let answers = [Answer::Refuse(Verdict::NothingHappened), Answer::RetryAfter(seconds(120)), OK];
    let ending = calling("retry: { backoff: 30s, max_backoff: 30s }").answering(URL, &answers).through_every_crash();
    assert_eq!(ending.history, ["00:00 post failed", "00:30 post attempt 2 failed", "02:30 post attempt 3 completed"]);
    assert!(ending.calls.iter().all(|call| call.idempotency_key == ending.calls[0].idempotency_key));
}

#[test]
fn only_a_call_that_is_safe_to_repeat_is_retried() {
    use Verdict::*;
    let cases = [
        ("", [5, 5, 1, 1]),
        ("idempotent: true", [5, 5, 5, 1]),
        ("retry: { attempts: 3 }", [3, 3, 3, 1]),
        ("once: true, retry: { attempts: 3 }", [3, 1, 1, 1]),
    ];
    for (settings, expected) in cases {
        let attempts = [NothingHappened, HarmlessToRepeat, MayHaveHappened, Final]
            .map(|verdict| calling(settings).answering(URL, &[Answer::Refuse(verdict)]).straight().calls.len());
        assert_eq!(attempts, expected, "with `{settings}`");
    }
}

#[test]
fn a_slow_call_is_made_once_and_a_slower_one_times_out() {
    let slow = [Answer::EchoAfter(seconds(300))];
    assert_eq!(calling("timeout: 10m").answering(URL, &slow).straight().history, ["05:00 post completed"]);
    let ending = calling("").answering(URL, &slow).straight();
    assert_eq!((ending.failure().1, &ending.history[..]), (ErrorKind::Timeout, &["00:30 post failed".to_string()][..]));
}

#[test]
fn a_once_call_in_flight_at_a_crash_is_in_doubt() {
    let story = Story::of("steps: [{ action: http.request, once: true, with: { url: 'http://once' } }]");
    let endings = story.crashed(0);
    let kinds: Vec<_> =
        endings.iter().map(|(_, ending)| ending.summary.failure.as_ref().map(|failure| failure.kind)).collect();
    assert!(kinds.contains(&None) && kinds.contains(&Some(ErrorKind::InDoubt)), "{kinds:?}");
    for (crash, ending) in endings {
        assert!(ending.calls.len() == 1 || ending.failure().1 == ErrorKind::InDoubt, "with {crash}");
    }
}

#[test]
fn now_is_the_same_in_every_attempt() {
    let rule = format!("steps: [{{ action: http.request, with: {{ url: '{URL}', json: '${{{{ now }}}}' }} }}]");
    let sent = Story::of(&rule).answering(URL, &[Answer::RetryAfter(seconds(60)), OK]).straight().sent();
    assert_eq!((sent.len(), &sent[0]), (2, &sent[1]));
}

#[test]
fn a_secret_is_sent_and_never_recorded() {
    World::run(Setup::default(), async |world| {
        let call = |secret| {
            format!(
                "{{ action: http.request, with: {{ url: '{URL}', headers: {{ k: '${{{{ item + secrets.{secret} }}}}' }} }} }}"
            )
        };
        let steps = format!("steps: [{{ for_each: {{ in: [a], steps: [{}, {}] }} }}]", call("KEY"), call("UNSET"));
        world.put_secret("KEY", "hunter2").await;
        world.put_rule("r", &steps).await;
        let id = world.trigger("r", None, "{}");
        assert_eq!(world.ending(id).await.failure.unwrap().message, "the secret UNSET is not set");
        assert_eq!(world.calls()[0].input.get("headers").unwrap().to_json(), r#"{"k":"ahunter2"}"#);
        assert_eq!(world.history(id).await[0].1.input.get("headers").unwrap().to_json(), r#"{"k":"***"}"#);
        let messages =
            Topic::ALL.into_iter().flat_map(|topic| world.broker.messages(topic)).map(|message| message.value);
        for bytes in messages.chain(Table::ALL.into_iter().flat_map(|table| world.rows(table))) {
            assert!(!String::from_utf8_lossy(&bytes).contains("hunter2"));
        }
    });
}

#[test]
fn no_attempt_starts_after_a_kill() {
    World::run(Setup::default(), async |world| {
        let rule = format!("steps: [{{ parallel: {{ a: [{{ action: http.request, with: {{ url: '{URL}' }} }}] }} }}]");
        world.put_rule("r", &rule).await;
        world.script(URL, &[Answer::RetryAfter(seconds(60))]);
        let id = world.trigger("r", None, "{}");
        wait(30).await;
        world.kill(id);
        wait(600).await;
        assert_eq!((world.ending(id).await.state, world.calls().len()), (State::Killed, 1));
        world.check_promises().await;
    });
}

#[test]
fn a_rule_at_its_cap_of_calls_delays_no_other() {
    let mut setup = Setup { shards: 1, ..Setup::default() };
    setup.bounds.calls_per_rule = 2;
    World::run(setup, async |world| {
        world.put_rule("slow", "steps: [{ action: http.request, with: { url: 'http://slow' } }]").await;
        world.put_rule("quick", "steps: [{ action: http.request, with: { url: 'http://quick' } }]").await;
        world.script("http://slow", &[Answer::EchoAfter(seconds(10))]);
        for rule in ["slow", "slow", "slow", "slow", "slow", "quick"] {
            world.trigger(rule, None, "{}");
        }
        world.check_promises().await;
        let calls = world.calls();
        let times =
            |url| calls.iter().filter(|call| call.url == url).map(|call| call.at.as_secs() / 10).collect::<Vec<_>>();
        assert_eq!((times("http://slow"), times("http://quick")), (vec![0, 0, 1, 1, 2], vec![0]));
    });
}
