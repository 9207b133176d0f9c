//! Altering tables, keys of several columns, expressions, and undoing writes.

use silica::commands::{Fate, Undo};

use super::*;
use crate::tasks::refused;

const ALL: &str = "SELECT rowid, * FROM people";

fn on_people(action: &str, mut more: Value) -> Value {
    (more["action"], more["table"]) = (action.into(), "people".into());
    more
}

fn compute(expressions: Value) -> Value {
    on_people("update", json!({"expressions": expressions, "conditions": {"rowid": {"!=": null}}}))
}

/// Has the curator make these calls in one turn, and returns the turn.
async fn turn(rig: &mut Rig, writes: Vec<Value>) -> Seq {
    rig.model.script(steps([calls(writes.into_iter().map(|write| (TOOL, write)))]));
    let turn = rig.tell("curator", "Go.").await;
    rig.idle().await;
    assert!(
        rig.model.last().results().iter().all(|result| result["ok"] == true),
        "{:?}",
        rig.model.last().results()
    );
    turn
}

async fn undo(rig: &Rig, turn: Seq) -> Vec<(Fate, String)> {
    let items = rig.engine().run(Undo::new(turn)).await.unwrap().items;
    items.into_iter().filter(|item| item.kind == "table").map(|item| (item.fate, item.detail)).collect()
}

#[test]
fn a_table_gains_renames_and_drops_columns_and_keeps_its_rows() {
    Setup::default().run(async |rig| {
        people(rig).await;
        rig.call(TOOL, on_people("delete", json!({"conditions": {"name": "Ada"}}))).await;
        let changes = json!({"add": {"city": "text not null default 'Bonn'"}, "rename": {"name": "who"}, "to_text": ["age"], "key": ["City", "age"]});
        assert_eq!(rig.call(TOOL, on_people("alter_table", changes)).await["keys"], json!([["city", "age"]]));
        for (change, code, words) in [
            (json!({"drop": ["age"]}), Conflict, "part of the table's key"),
            (json!({"key": ["city"]}), Conflict, "UNIQUE"),
            (json!({"add": {"zip": "text not null"}}), InvalidArguments, "needs a `default`"),
            (json!({"rename": {"who": "City"}}), InvalidArguments, "two columns"),
            (json!({"drop": ["nme"]}), InvalidArguments, "it has who, age, city"),
            (json!({}), InvalidArguments, "nothing to change"),
        ] {
            refused(rig.try_call(TOOL, on_people("alter_table", change)).await, code, words);
        }
        refused(rig.try_call(TOOL, on_people("insert", json!({"data": {"who": "Di", "age": "20"}}))).await, Conflict, "UNIQUE");
        assert_eq!(select(rig, "SELECT age FROM people ORDER BY rowid").await[0]["age"], "20");
        rig.call(TOOL, on_people("alter_table", json!({"drop": ["age"], "key": []}))).await;
        let rows = json!([{"rowid": 2, "who": "Bob", "city": "Bonn"}, {"rowid": 3, "who": "Cy", "city": "Bonn"}]);
        assert_eq!(rebuilt(rig, ALL).await, rows);
    });
}

#[test]
fn a_key_has_several_columns_however_it_is_written() {
    Setup::default().run(async |rig| {
        for (table, mut arguments) in [
            ("a", json!({"columns": {"x": "int", "y": "text"}, "key": ["x", "y"]})),
            ("b", json!({"columns": {"x": "int primary key", "y": "text primary key"}})),
            ("c", json!({"columns": "x int, y text, PRIMARY KEY (x, y)"})),
            ("d", json!({"columns": ["x int", "y text", "unique(x,y)"]})),
        ] {
            (arguments["action"], arguments["table"]) = ("create_table".into(), table.into());
            rig.call(TOOL, arguments).await;
            insert(rig, table, json!([{"x": 1, "y": "a"}, {"x": 1, "y": "b"}, {"x": 2, "y": "a"}])).await;
            let again = json!({"action": "insert", "table": table, "data": {"x": 1, "y": "b"}});
            refused(rig.try_call(TOOL, again).await, Conflict, "UNIQUE");
        }
    });
}

#[test]
fn an_expression_is_computed_once_from_the_rows_as_they_were() {
    Setup::default().run(async |rig| {
        create(rig, "people", "id integer primary key, a integer unique, b integer, r real".into()).await;
        insert(rig, "people", json!([{"a": 1, "b": 10}, {"a": 2, "b": 20}])).await;
        let update = compute(json!({"id": "id + 1", "a": "a + 1", "b": "a * 100 / (SELECT sum(b) FROM people)", "r": "random()"}));
        assert_eq!(rig.call(TOOL, update).await["updated"], 2);
        for (expression, code, words) in [
            ("b / 4.0", InvalidArguments, "in the row with id 2, `b` holds whole numbers"),
            ("sum(b)", InvalidArguments, "aggregate"),
            ("\"bb\" + 1", InvalidArguments, "has id, a, b, r"),
            ("(SELECT position FROM _silica)", Denied, ""),
            ("1); DELETE FROM people; --", Denied, ""),
        ] {
            refused(rig.try_call(TOOL, compute(json!({"b": expression}))).await, code, words);
        }
        assert_eq!(insert(rig, "people", json!({})).await["id"], 4);
        let rows = rebuilt(rig, "SELECT * FROM people").await;
        assert_eq!([0, 1].map(|at| json!([rows[at]["id"], rows[at]["a"], rows[at]["b"]])), [json!([2, 2, 3]), json!([3, 3, 6])]);
    });
}

#[test]
fn undo_takes_back_each_kind_of_write_and_does_nothing_the_second_time() {
    Setup::default().run(async |rig| {
        people(rig).await;
        let state = async |rig: &Rig| {
            (select(rig, ALL).await, rig.call(TOOL, json!({"action": "list_tables"})).await)
        };
        let before = state(rig).await;
        let wide = on_people("update", json!({"data": {"age": 0}, "conditions": {"rowid": {">": 0}}}));
        let (delete, add) = (
            on_people("delete", json!({"conditions": {"name": "Bob"}})),
            on_people("insert", json!({"data": {"name": "Bob"}})),
        );
        for (writes, said) in [
            (vec![wide.clone()], "3 rows set back"),
            (
                vec![compute(json!({"name": "iif(age = 36, 'Bob', iif(age = 20, 'Ada', name))"}))],
                "2 rows set back",
            ),
            (vec![delete, add, wide.clone()], "2 rows set back, 1 row brought back, 1 row deleted"),
            (vec![wide, on_people("alter_table", json!({"drop": ["age"], "key": ["name"]}))], "set back"),
            (vec![on_people("drop_table", json!({}))], "brought back"),
            (vec![json!({"action": "create_table", "table": "new", "columns": ["a"]})], "deleted"),
        ] {
            let turn = turn(rig, writes).await;
            assert_eq!(undo(rig, turn).await, [(Fate::Reversed, said.to_owned())]);
            assert_eq!(undo(rig, turn).await[0].0, Fate::Unchanged);
            assert_eq!(state(rig).await, before, "{said}");
        }
        assert_eq!(rebuilt(rig, ALL).await, before.0);
    });
}

#[test]
fn undo_keeps_what_was_written_since() {
    Setup::default().run(async |rig| {
        people(rig).await;
        let zeroing = turn(rig, vec![compute(json!({"age": "0"}))]).await;
        for later in [
            on_people("update", json!({"data": {"age": 21}, "conditions": {"name": "Bob"}})),
            on_people("update", json!({"data": {"name": "Ada L."}, "conditions": {"name": "Ada"}})),
            on_people("alter_table", json!({"add": {"city": "text default 'Bonn'"}})),
        ] {
            rig.call(TOOL, later).await;
        }
        let said = [(Fate::Reversed, "2 rows set back".to_owned()), (Fate::Refused, "1 row changed since, with the ids 2".to_owned())];
        assert_eq!(undo(rig, zeroing).await, said);
        let rows = json!([{"name": "Ada L.", "age": 36, "city": "Bonn"}, {"name": "Bob", "age": 21, "city": "Bonn"}, {"name": "Cy", "age": null, "city": "Bonn"}]);
        assert_eq!(select(rig, "SELECT * FROM people").await, rows);

        let deleting = turn(rig, vec![on_people("delete", json!({"conditions": {"name": "Cy"}}))]).await;
        insert(rig, "people", json!({"name": "Cy"})).await;
        assert!(matches!(&undo(rig, deleting).await[..], [(Fate::Refused, why)] if why.contains("UNIQUE")));
    });
}
