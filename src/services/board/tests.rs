use std::fs;

use proptest::prelude::*;
use tempfile::TempDir;

use super::*;
use crate::testing::seeded;

fn board() -> (TempDir, Board) {
    let folder = tempfile::tempdir().unwrap();
    let board = Board::in_folder(folder.path());
    (folder, board)
}

fn new(title: &str, dependencies: impl IntoIterator<Item = String>) -> Change {
    Change {
        title: Some(title.into()),
        dependencies: Some(dependencies.into_iter().collect()),
        ..Change::default()
    }
}

fn moved_to(status: Status) -> Change {
    Change { status: Some(status), ..Change::default() }
}

#[test]
fn a_board_refuses_more_tasks_than_it_holds() {
    let (_folder, board) = board();
    let error = board.add((0..100_001).map(|_| new("task", [])).collect()).unwrap_err();
    assert_eq!(error.to_string(), "A board holds at most 100000 tasks");
}

#[test]
fn what_other_writers_left_survives_and_damage_is_never_overwritten() {
    let (_folder, board) = board();
    let odd = r#"{"id":"a", "status":"Pending","big":1e999999,"result":null}"#;
    fs::write(
        &board.file,
        format!("\u{feff}[\r\n{odd},{{\"id\":\"b\",\"status\":\"In Progress\",\"tags\":[1]}}]\r\n"),
    )
    .unwrap();
    assert_eq!(board.get("B").unwrap().status, Status::InProgress);
    board.update("b", moved_to(Status::Done)).unwrap();
    let text = fs::read_to_string(&board.file).unwrap();
    assert!(text.contains(odd) && text.contains("\"tags\""), "{text}");

    for damaged in ["[{\"id\":\"a\"},", "{}", "[7]", "[{\"title\":\"no id\"}]"] {
        fs::write(&board.file, damaged).unwrap();
        let error = board.add(vec![new("x", [])]).unwrap_err().to_string();
        assert!(error.contains("tasks.json is not a list of tasks"), "{error}");
        assert_eq!(fs::read_to_string(&board.file).unwrap(), damaged);
    }
}

#[test]
fn writers_at_once_lose_nothing() {
    let (_folder, board) = board();
    std::thread::scope(|threads| {
        for _ in 0..16 {
            threads.spawn(|| {
                board.update(&board.add(vec![new("x", [])]).unwrap()[0].id, moved_to(Status::Done)).unwrap()
            });
        }
    });
    assert_eq!(board.tasks().unwrap().iter().filter(|task| task.status == Status::Done).count(), 16);
}

#[test]
fn a_long_chain_cannot_be_closed_into_a_cycle() {
    let (_folder, board) = board();
    let chain = (0..5_000).map(|at| new("link", (at > 0).then(|| format!("#{at}"))));
    let tasks = board.add(chain.collect()).unwrap();
    let error = board.update(&tasks[0].id, new("link", [tasks[4_999].id.clone()])).unwrap_err();
    assert!(error.to_string().contains("cycle"));
    assert!(board.remove(&tasks[0].id).is_err() && board.remove(&tasks[4_999].id).is_ok());
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn a_batch_is_taken_exactly_if_it_can_be_finished(needs in prop::collection::vec(prop::collection::vec(0..5usize, 0..2), 5)) {
        let mut order: Vec<usize> = Vec::new();
        while let Some(next) = (0..5).find(|at| !order.contains(at) && needs[*at].iter().all(|need| order.contains(need))) {
            order.push(next);
        }
        let (_folder, board) = board();
        let added = board.add(needs.iter().map(|needs| new("t", needs.iter().map(|at| format!("#{}", at + 1)))).collect());
        prop_assert_eq!(added.is_ok(), order.len() == 5);
        let tasks = board.tasks().unwrap();
        prop_assert_eq!(&tasks, &added.unwrap_or_default());
        for (task, needs) in tasks.iter().zip(&needs) {
            prop_assert_eq!(board.update(&task.id, moved_to(Status::InProgress)).is_ok(), needs.is_empty());
        }
        for task in order.iter().filter_map(|at| tasks.get(*at)) {
            prop_assert!(board.update(&task.id, moved_to(Status::Done)).is_ok());
        }
    }
}
