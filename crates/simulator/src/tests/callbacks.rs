use super::{OK, seconds, story};
use crate::{Answer, Story, World};
use std::time::Duration;
use stepmill_core::{ErrorKind, ExecutionId, Report};

const URL: &str = "http://worker";

fn asking(settings: &str) -> Story {
    let with = "{ url: 'http://worker', headers: { link: '${{ callback.url }}' }, json: job }";
    let rule = format!(
        "{{ steps: [{{ id: job, action: http.request, with: {with}, {settings} }}, {{ sleep: 1h }}], output: '${{{{ steps.job }}}}' }}"
    );
    story(&rule).answering(URL, &[Answer::AcceptAfter(Duration::ZERO)])
}

fn gives(output: i64) -> impl Fn(&World, ExecutionId) {
    move |world, _| world.follow_link(Report::Output { output: output.into() })
}

fn fails(retry: bool) -> impl Fn(&World, ExecutionId) {
    move |world, _| world.follow_link(Report::Error { message: "broken".into(), retry })
}

#[test]
fn the_first_result_wins_even_before_the_202() {
    for accepted in [0, 600] {
        let story = asking("callback: {}, timeout: 1h").answering(URL, &[Answer::AcceptAfter(seconds(accepted))]);
        let ending = story.at(2, gives(1)).at(2, gives(2)).at(3, fails(false)).through_every_crash();
        assert_eq!(ending.output(), r#"{"status":202,"headers":{},"body":1}"#);
        assert_eq!(ending.history[0], "02:00 job completed");
    }
}

#[test]
fn another_good_status_completes_the_step() {
    assert_eq!(asking("callback: {}").answering(URL, &[OK]).straight().output(), r#"{"status":200,"body":"job"}"#);
}

#[test]
fn heartbeats_put_off_the_deadline_but_not_past_the_time_out() {
    for (beats, failed) in
        [(&[][..], "05:00 job failed"), (&[4], "09:00 job failed"), (&[4, 8, 11], "12:00 job failed")]
    {
        let story = asking("callback: { timeout: 12m, heartbeat: 5m }");
        let story =
            beats.iter().fold(story, |story, minute| story.at(*minute, |world, _| world.follow_link(Report::Alive)));
        let ending = story.at(20, gives(1)).through_every_crash();
        assert_eq!((ending.failure().1, &ending.history[..]), (ErrorKind::Timeout, &[failed.to_string()][..]));
    }
}

#[test]
fn a_worker_says_whether_its_error_is_worth_a_retry() {
    let ending = asking("callback: {}").at(1, fails(true)).at(3, fails(false)).through_every_crash();
    assert_eq!(
        (ending.course().as_str(), ending.failure()),
        ("FAILED 0:job 1:job", ("job", ErrorKind::Worker, "broken"))
    );
}

#[test]
fn a_missed_deadline_is_retried_under_the_same_url_if_that_is_safe() {
    let ending = asking("callback: { timeout: 5m }, idempotent: true").at(7, gives(1)).through_every_crash();
    assert_eq!((ending.course().as_str(), &ending.calls[0].input), ("COMPLETED 0:job 5:job", &ending.calls[1].input));
}
