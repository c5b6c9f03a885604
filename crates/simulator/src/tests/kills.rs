use super::story;
use crate::Story;

fn cleaning_up() -> Story {
    let rule = "
steps:
  - { sleep: 1s, undo: [{ sleep: 5m }, { SAY(undone) }] }
  - try: [{ sleep: 10m }]
    finally: [{ sleep: 5m }, { SAY(cleaned) }]
  - { SAY(after) }";
    story(rule)
}

#[test]
fn a_kill_runs_finally_and_undo_and_a_second_one_changes_nothing() {
    let story = [1, 2, 8].into_iter().fold(cleaning_up(), |story, minute| story.at(minute, |world, id| world.kill(id)));
    let ending = story.through_every_crash();
    assert_eq!(ending.course(), "KILLED 6:cleaned 11:undone");
    assert_eq!((ending.summary.ended_us.unwrap() - ending.summary.started_us) / 60_000_000, 11);
}

#[test]
fn a_kill_lets_a_running_finally_end() {
    let ending = cleaning_up().at(12, |world, id| world.kill(id)).through_every_crash();
    assert_eq!(ending.course(), "KILLED 15:cleaned 20:undone");
}

#[test]
fn force_ends_it_wherever_it_is() {
    assert_eq!(cleaning_up().at(1, |world, id| world.kill_by_force(id)).through_every_crash().course(), "KILLED");
    for (minute, expected) in [(2, "KILLED"), (8, "KILLED 6:cleaned")] {
        let story = cleaning_up().at(1, |world, id| world.kill(id)).at(minute, |world, id| world.kill_by_force(id));
        assert_eq!(story.through_every_crash().course(), expected);
    }
}

#[test]
fn a_kill_after_the_end_changes_nothing() {
    let story = story("steps: []").at(1, |world, id| world.kill(id)).at(1, |world, id| world.kill_by_force(id));
    assert_eq!(story.through_every_crash().course(), "COMPLETED");
}
