//! The `database` tool, and its file as a cache of the log.

mod changes;
mod files;
mod sql;

use std::{fs, path::PathBuf};

use silica::{Seq, commands::CallTool};
use silica_events::{
    ErrorCode::{Conflict, Denied, InvalidArguments, Limit, NotFound, Timeout},
    OwnerErased, RowsInserted,
};
use silica_tests::*;

const TOOL: &str = "database";
const WRITES: &str = "table_created,table_dropped,rows_inserted,rows_updated,rows_deleted";

async fn create(rig: &Rig, table: &str, columns: Value) {
    rig.call(TOOL, json!({"action": "create_table", "table": table, "columns": columns})).await;
}

async fn insert(rig: &Rig, table: &str, data: Value) -> Value {
    rig.call(TOOL, json!({"action": "insert", "table": table, "data": data})).await
}

async fn select(rig: &Rig, sql: &str) -> Value {
    rig.call(TOOL, json!({"action": "query", "sql": sql})).await["items"].take()
}

/// The result of a query, which must be the same after the file has been rebuilt from the log.
async fn rebuilt(rig: &mut Rig, sql: &str) -> Value {
    let (rows, file) = (select(rig, sql).await, fs::File::open(&files(rig)[0]).unwrap());
    rig.restart().await;
    assert_eq!(select(rig, sql).await, rows);
    assert_eq!(std::os::unix::fs::MetadataExt::nlink(&file.metadata().unwrap()), 1, "its checksum was wrong");
    fs::remove_dir_all(rig.home.join("cache/databases")).unwrap();
    assert_eq!(select(rig, sql).await, rows);
    rows
}

async fn people(rig: &Rig) {
    create(rig, "people", json!({"name": "text not null unique", "age": "integer"})).await;
    let rows = json!([{"name": "Ada", "age": 36}, {"name": "Bob", "age": 20}, {"name": "Cy"}]);
    assert_eq!(insert(rig, "people", rows).await, json!({"id": 3, "ids": [1, 2, 3], "inserted": 3}));
}

fn files(rig: &Rig) -> Vec<PathBuf> {
    fs::read_dir(rig.home.join("cache/databases")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn rows_are_inserted_found_updated_and_deleted() {
    Setup::default().run(async |rig| {
        create(rig, "users", json!({"name": "text", "status": "text"})).await;
        for (id, name, status) in [(1, "Ada", "active"), (2, "Bob", "idle"), (3, "Cy", "idle")] {
            assert_eq!(insert(rig, "USERS", json!({"name": name, "Status": status})).await["id"], id);
        }
        let active = json!({"action": "query", "table": "users", "conditions": {"status": "active"}, "limit": 100});
        assert_eq!(rig.call(TOOL, active).await, json!({"items": [{"name": "Ada", "status": "active"}]}));
        let update = json!({"action": "update", "table": "users", "data": {"status": "gone"}, "conditions": {"status": "idle"}});
        let delete = json!({"action": "delete", "table": "users", "conditions": {"id": 3}});
        for (write, expected) in [
            (&update, json!({"updated": 2})),
            (&update, json!({"updated": 0})),
            (&delete, json!({"deleted": 1})),
            (&delete, json!({"deleted": 0})),
        ] {
            assert_eq!(rig.call(TOOL, write.clone()).await, expected);
        }
        assert_eq!(insert(rig, "users", json!({})).await["id"], 4);
        assert_eq!(
            rig.call(TOOL, json!({"action": "query", "table": "users", "limit": 1, "offset": 1})).await,
            json!({"items": [{"name": "Bob", "status": "gone"}], "next": 2})
        );
        assert_eq!(
            rig.call(TOOL, json!({"action": "list_tables"})).await,
            json!({"items": [{"name": "users", "columns": {"name": "text", "status": "text"}, "rows": 3}]})
        );
        rig.call(TOOL, json!({"action": "drop_table", "table": "users"})).await;
        create(rig, "Users", json!(["name"])).await;
        assert_eq!(select(rig, "select * from users").await, json!([]));
    });
}

#[test]
fn conditions_compare_list_and_know_null() {
    Setup::default().run(async |rig| {
        people(rig).await;
        for (conditions, expected) in [
            (json!({"age": null}), "Cy"),
            (json!({"age": "36"}), "Ada"),
            (json!({"age": {"!=": 36}}), "Cy Bob"),
            (json!({"age": {">": 19.5, "<": 36}}), "Bob"),
            (json!({"age": {"$gte": 20, "<=": 36}, "name": {"like": "a%"}}), "Ada"),
            (json!({"age": [20, null]}), "Cy Bob"),
            (json!({"age": []}), ""),
            (json!({"rowid": {"!=": null}}), "Cy Bob Ada"),
            (json!({"name": "' OR '1'='1"}), ""),
        ] {
            let found =
                rig.call(TOOL, json!({"action": "query", "table": "people", "conditions": conditions})).await;
            let names: Vec<&str> =
                found["items"].as_array().unwrap().iter().map(|row| row["name"].as_str().unwrap()).collect();
            assert_eq!(names.join(" "), expected, "{conditions}");
        }
    });
}

#[test]
fn values_come_back_as_they_went_in_and_names_may_be_words_of_sql() {
    Setup::default().run(async |rig| {
        let columns = json!({"select": "text", "größe": "integer", "unit price": "real", "n": "number", "on": "bool", "j": "json"});
        create(rig, "order", columns).await;
        for row in [
            json!({"select": "'); DROP TABLE \"order\"; --\0日", "größe": i64::MIN, "unit price": 2.0, "n": 7, "on": true, "j": {"a": [1]}}),
            json!({"select": "007", "größe": 0, "unit price": 0.1, "n": 0.5, "on": false, "j": "1"}),
        ] {
            insert(rig, "order", row.clone()).await;
            assert_eq!(rig.call(TOOL, json!({"action": "query", "table": "order"})).await["items"][0], row);
        }
        assert_eq!(
            select(rig, "SELECT 1 a, 2 a, x'0aff' b, 1e999 c, value FROM json_each('[5]'); -- done").await,
            json!([{"a": 1, "a_2": 2, "b": "0aff", "c": "inf", "value": 5}])
        );
    });
}

#[test]
fn a_bad_write_is_named_and_changes_nothing() {
    Setup::default().setting("limits.entry_bytes", 100).run(async |rig| {
        people(rig).await;
        let before = select(rig, "select rowid, * from people").await;
        let table = |name: &str, columns| json!({"action": "create_table", "table": name, "columns": columns});
        let insert = |data| json!({"action": "insert", "table": "people", "data": data});
        let update = |data, conditions| json!({"action": "update", "table": "people", "data": data, "conditions": conditions});
        let delete = |conditions| json!({"action": "delete", "table": "people", "conditions": conditions});
        let bad_names = ["", "a b", "a\"; DROP TABLE people; --", "../a", "SQLite_master", "_silica", &"日".repeat(65)];
        let bad_tables = bad_names.map(|name| (table(name, json!(["a"])), InvalidArguments, "can't be a table's name"));
        let others = [
            (table("People", json!(["a"])), Conflict, "already a table"),
            (table("t", json!({})), InvalidArguments, "`columns` must"),
            (table("t", json!({"a": "text); DROP TABLE people"})), InvalidArguments, "give a type"),
            (table("t", json!({"a": "int default (random())"})), InvalidArguments, "can't be the default"),
            (table("t", json!({"a": "text", "A": "text"})), InvalidArguments, "two columns"),
            (table("t", json!({"rowid": "text"})), InvalidArguments, "can't be a column's name"),
            (json!({"action": "insert", "table": "t", "data": {}}), NotFound, "the tables are people"),
            (insert(json!([{"name": "Di"}, {"name": "Ada"}])), Conflict, "UNIQUE"),
            (insert(json!([{"name": "Di"}, {"age": 1}])), InvalidArguments, "in row 2, `name` can't be null"),
            (insert(json!({"name": "Di", "age": "old"})), InvalidArguments, "whole numbers"),
            (insert(json!({"name": "Di", "age": 1.5})), InvalidArguments, "whole numbers"),
            (insert(json!({"name": "Di", "age": u64::MAX})), InvalidArguments, "whole numbers"),
            (insert(json!({"nme": "Di"})), InvalidArguments, "it has name, age"),
            (insert(json!({"name": "日".repeat(34)})), Limit, "limits.entry_bytes"),
            (update(json!({"name": "Di"}), json!({"age": {">": 0}})), Conflict, "UNIQUE"),
            (update(json!({"age": 1}), json!({})), InvalidArguments, "which rows"),
            (update(json!({}), json!({"age": 20})), InvalidArguments, "`data` is empty"),
            (delete(Value::Null), InvalidArguments, "`conditions` is missing"),
            (delete(json!({})), InvalidArguments, "which rows"),
            (delete(json!({"age": {}})), InvalidArguments, "no condition"),
            (delete(json!({"age": {"near": 20}})), InvalidArguments, "no condition"),
            (delete(json!({"nme": "nme"})), InvalidArguments, "no column"),
            (delete(json!("1 = 1")), InvalidArguments, "must be an object"),
        ];
        for (arguments, code, words) in bad_tables.into_iter().chain(others) {
            let error = rig.try_call(TOOL, arguments.clone()).await.unwrap_err();
            assert!(error.code == code && error.message.contains(words), "{arguments}: {error:?}");
        }
        assert_eq!(select(rig, "select rowid, * from people").await, before);
        assert_eq!(rig.events(WRITES).await.len(), 2);
    });
}

#[test]
fn sql_only_reads_this_database_and_is_bounded() {
    Setup::default().setting("limits.query_seconds", 1).run(async |rig| {
        people(rig).await;
        let other = rig.files.join("other.sqlite").display().to_string();
        let endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n)";
        for (sql, expected) in [
            ("DELETE FROM people", Denied),
            ("WITH a AS (SELECT 1) UPDATE people SET age = 1 RETURNING *", Denied),
            ("CREATE TEMP TABLE t (a)", Denied),
            ("BEGIN", Denied),
            (&format!("ATTACH '{other}' AS other"), Denied),
            (&format!("VACUUM INTO '{other}'"), Denied),
            (&format!("SELECT load_extension('{other}')"), Denied),
            ("PRAGMA query_only = OFF", Denied),
            ("SELECT * FROM pragma_database_list", Denied),
            ("SELECT * FROM _silica", Denied),
            ("SELECT 1; SELECT 2", InvalidArguments),
            ("SELECT 1\0", InvalidArguments),
            ("-- nothing", InvalidArguments),
            ("SELECT ?", InvalidArguments),
            ("SELEKT 1", InvalidArguments),
            ("SELECT * FROM nowhere", NotFound),
            ("SELECT zeroblob(1000000000)", Limit),
            (&format!("SELECT {}1", "zeroblob(1000000), ".repeat(20)), Limit),
            (&format!("SELECT 1{}", " ".repeat(40_000)), Limit),
            (&format!("{endless} SELECT count(*) FROM n"), Timeout),
        ] {
            let error = rig.try_call(TOOL, json!({"action": "query", "sql": sql})).await.unwrap_err();
            assert_eq!(error.code, expected, "{sql}: {error}");
        }
        for (columns, rows) in [("i", 1000), ("hex(zeroblob(200000))", 3)] {
            let sql = format!("{endless} SELECT {columns} FROM n");
            let cut = rig.call(TOOL, json!({"action": "query", "sql": sql, "limit": 1_000_000})).await;
            assert_eq!((cut["items"].as_array().unwrap().len(), &cut["next"]), (rows, &json!(rows)));
        }
        assert_eq!(select(rig, "SELECT sum(age) AS years FROM people").await, json!([{"years": 56}]));
        assert_eq!(fs::read_dir(&rig.files).unwrap().count(), 0);
    });
}

#[test]
fn a_missing_damaged_or_outdated_file_gives_the_same_rows_and_ids() {
    Setup::default().run(async |rig| {
        let columns = "id integer primary key, word text unique, at timestamp default current_timestamp";
        create(rig, "t", columns.into()).await;
        insert(rig, "t", json!([{"word": "marmalade"}, {"id": 40, "word": "b"}, {"word": "c"}])).await;
        select(rig, "select 1").await;
        let file = files(rig).remove(0);
        let outdated = fs::read(&file).unwrap();
        rig.call(TOOL, json!({"action": "delete", "table": "t", "conditions": {"id": 41}})).await;
        rig.call(
            TOOL,
            json!({"action": "update", "table": "t", "data": {"id": 50}, "conditions": {"id": 40}}),
        )
        .await;
        assert_eq!(insert(rig, "t", json!({"word": "d"})).await["id"], 51);
        let rows = select(rig, "select * from t order by id").await;
        let sound = fs::read(&file).unwrap();
        rig.clock.advance(std::time::Duration::from_secs(86_400));

        let mut misspelled = sound.clone();
        for at in (0..sound.len()).filter(|&at| sound[at..].starts_with(b"marmalade")) {
            misspelled[at + 1] = b'e';
        }
        let overwritten = [&sound[..8192], &vec![7; sound.len() - 8192]].concat();
        for bytes in
            [misspelled, overwritten, outdated, sound[..5000].to_vec(), b"no database".to_vec(), Vec::new()]
        {
            rig.stop().await;
            fs::write(&file, bytes).unwrap();
            rig.start().await;
            assert_eq!(select(rig, "select * from t order by id").await, rows);
        }
        fs::remove_dir_all(file.parent().unwrap()).unwrap();
        assert_eq!(select(rig, "select * from t order by id").await, rows);
        fs::write(&file, "damaged while the engine runs").unwrap();
        assert_eq!(insert(rig, "t", json!({"word": "e"})).await["id"], 52);
    });
}

#[test]
fn a_sound_file_is_kept_across_a_restart() {
    Setup::default().run(async |rig| {
        people(rig).await;
        create(rig, "t", json!({"id": "int primary key", "r": "real", "n": "number"})).await;
        insert(rig, "t", json!([{"r": 2, "n": 3.0}, {"r": 1e300, "n": 1e18}, {"r": -0.0}])).await;
        for write in [
            json!({"action": "update", "table": "t", "data": {"id": 9, "r": 5}, "conditions": {"id": 1}}),
            json!({"action": "delete", "table": "t", "conditions": {"id": 3}}),
            json!({"action": "drop_table", "table": "people"}),
        ] {
            rig.call(TOOL, write).await;
        }
        let rows = select(rig, "select * from t").await;
        let file = fs::File::open(&files(rig)[0]).unwrap();
        rig.restart().await;
        assert_eq!(select(rig, "select * from t").await, rows);
        assert_eq!(std::os::unix::fs::MetadataExt::nlink(&file.metadata().unwrap()), 1);
    });
}

#[test]
fn a_file_from_another_history_is_not_trusted() {
    let mut foreign: Vec<Vec<u8>> = Vec::new();
    // Each home's file has its own rows, and its position is at or beyond the last write of the next home.
    for (word, inserts) in [("ahead", 2), ("level", 1), ("ours", 1)] {
        Setup::default().run(async |rig| {
            create(rig, "t", json!(["word"])).await;
            for _ in 0..inserts {
                insert(rig, "t", json!({"word": word})).await;
            }
            let (rows, file) = (select(rig, "select * from t").await, files(rig).remove(0));
            let own = fs::read(&file).unwrap();
            for bytes in &foreign {
                rig.stop().await;
                fs::write(&file, bytes).unwrap();
                rig.start().await;
                assert_eq!(select(rig, "select * from t").await, rows);
            }
            foreign.push(own);
        });
    }
}

#[test]
fn a_write_that_never_reached_the_log_is_not_in_the_file() {
    Setup::default().run(async |rig| {
        people(rig).await;
        rig.crash_before(|record| record.is::<RowsInserted>());
        let lost = json!({"action": "insert", "table": "people", "data": {"name": "Di"}});
        assert!(rig.engine().call(TOOL, lost).await.is_err());
        rig.stop().await;
        rig.start_quietly().await;
        assert_eq!(select(rig, "select count(*) n from people").await, json!([{"n": 3}]));
    });
}

#[test]
fn each_write_happens_once_wherever_the_engine_crashes() {
    let script = || {
        Setup::new(steps([calls([
            (TOOL, json!({"action": "create_table", "table": "t", "columns": {"n": "integer"}})),
            (TOOL, json!({"action": "insert", "table": "t", "data": [{"n": 1}, {"n": 2}]})),
            (TOOL, json!({"action": "update", "table": "t", "data": {"n": 3}, "conditions": {"n": 2}})),
            (TOOL, json!({"action": "delete", "table": "t", "conditions": {"n": 1}})),
            (TOOL, json!({"action": "query", "sql": "select rowid, n from t"})),
        ])]))
    };
    let crashes = at_every_crash_point(script, async |rig| {
        rig.arm();
        while rig.events("message_received").await.is_empty() {
            let mut ask = silica::commands::Ask::new("curator", "Count.");
            ask.wait = Some(false);
            rig.despite_crash(ask).await;
        }
        rig.idle().await;
        let results: Vec<Value> =
            rig.model.last().results().iter().map(|done| done["result"].clone()).collect();
        let expected =
            [json!({"updated": 1}), json!({"deleted": 1}), json!({"items": [{"rowid": 2, "n": 3}]})];
        assert_eq!(results[2..], expected);
        assert_eq!(rig.events(WRITES).await.len(), 4);
    });
    assert!(crashes >= 10, "{crashes}");
}

#[test]
fn writes_at_the_same_time_take_turns() {
    Setup::default().run(async |rig| {
        create(rig, "t", json!({"n": "integer unique"})).await;
        let mut calls = tokio::task::JoinSet::new();
        for number in 0..30 {
            let (engine, row) = (rig.engine().clone(), json!({"n": number / 2}));
            calls.spawn(async move {
                engine.call(TOOL, json!({"action": "insert", "table": "t", "data": row})).await
            });
        }
        let results = calls.join_all().await.into_iter().map(|result| result.unwrap().into_result());
        let mut ids: Vec<u64> = results.filter_map(|result| result.ok()?["id"].as_u64()).collect();
        ids.sort_unstable();
        assert_eq!(ids, (1..=15).collect::<Vec<_>>());
        assert_eq!(select(rig, "select count(*) n from t").await, json!([{"n": 15}]));
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_database_has_no_open_file() {
    Setup::default().run(async |rig| {
        people(rig).await;
        select(rig, "select * from people").await;
        let open =
            fs::read_dir("/proc/self/fd").unwrap().filter_map(|entry| fs::read_link(entry.ok()?.path()).ok());
        assert_eq!(open.filter(|path| path.starts_with(rig.home.join("cache/databases"))).count(), 0);
    });
}

#[test]
fn a_database_is_its_beings_own_or_its_projects_members() {
    Setup::default().run(async |rig| {
        rig.call("project", json!({"action": "create", "name": "Shop"})).await;
        rig.being("Ada").await;
        rig.being("Eve").await;
        rig.call("project", json!({"action": "assign", "project_id": "Shop", "being_id": "Ada"})).await;
        let table = json!({"action": "create_table", "project_id": "Shop", "table": "t", "columns": ["a"]});
        let insert = json!({"action": "insert", "project_id": "Shop", "table": "t", "data": {"a": "b"}});
        let query = json!({"action": "query", "project_id": "Shop", "table": "t"});
        for arguments in [&table, &insert, &query, &json!({"action": "list_tables", "project_id": "Shop"})] {
            assert_eq!(rig.call_as("Eve", TOOL, arguments.clone()).await.unwrap_err().code, Denied);
            rig.call_as("Ada", TOOL, arguments.clone()).await.unwrap();
        }
        people(rig).await;
        assert_eq!(
            rig.call_as("Ada", TOOL, json!({"action": "list_tables"})).await,
            Ok(json!({"items": []}))
        );
        rig.call("project", json!({"action": "archive", "project_id": "Shop"})).await;
        assert!(rig.call_as("Ada", TOOL, insert).await.unwrap_err().message.contains("archived"));
        assert_eq!(rig.call_as("curator", TOOL, query).await, Ok(json!({"items": [{"a": "b"}]})));
    });
}

#[test]
fn a_destroyed_projects_file_is_removed_also_after_a_crash() {
    for crashes in [false, true] {
        Setup::default().run(async |rig| {
            people(rig).await;
            let own = files(rig);
            rig.call("project", json!({"action": "create", "name": "Shop"})).await;
            rig.call(
                TOOL,
                json!({"action": "create_table", "project_id": "Shop", "table": "t", "columns": ["a"]}),
            )
            .await;
            let shops = files(rig).into_iter().find(|file| !own.contains(file)).unwrap();
            let bytes = fs::read(&shops).unwrap();
            if crashes {
                rig.crash_after(|record| record.is::<OwnerErased>());
            }
            let destroy = CallTool::new("project", json!({"action": "destroy", "project_id": "Shop"}));
            assert_eq!(rig.engine().run(destroy).await.is_err(), crashes);
            rig.stop().await;
            if crashes {
                fs::write(&shops, bytes).unwrap();
                rig.start_quietly().await;
                assert!(rig.core().log.scan(Seq::START).flatten().any(|record| record.is::<OwnerErased>()));
                rig.stop().await;
            }
            assert!(!shops.exists());
        });
    }
}
