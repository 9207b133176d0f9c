//! Importing and exporting files.

use super::*;
use crate::tasks::refused;

async fn import(
    rig: &Rig,
    table: &str,
    content: impl AsRef<[u8]>,
    mut more: Value,
) -> Result<Value, silica::Error> {
    let path = rig.files.join("in.csv");
    fs::write(&path, content).unwrap();
    (more["action"], more["table"], more["path"]) = ("import".into(), table.into(), json!(path));
    rig.try_call(TOOL, more).await
}

/// A table's rows as lists, without the names of its columns.
async fn values(rig: &Rig, table: &str) -> Value {
    let rows = select(rig, &format!("SELECT * FROM {table}")).await;
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| Value::from_iter(row.as_object().unwrap().values().cloned()))
        .collect()
}

#[test]
fn a_statement_gives_the_same_rows_as_any_bank_saves_it() {
    let german = "\"Konto:\";\"DE02 1203\"\r\n\"Von:\";\"01.03.2026\"\r\n\r\n\"Tag\";\"Empfänger\";\"Nr.\";\"Betrag (€)\";\r\n\
        \"02.03.26\";\"Müller, \"\"M\"\"\";\"007\";\"-1.234,50 €\";\r\n\"14.03.26\";\"Café\";\"\";\"12,00\";\r\n\r\n\"Alter Kontostand\";\"99,00\"\r\n";
    let files: [Vec<u8>; 9] = [
        "Date,Payee,No,Amount\n2026-03-02,\"Müller, \"\"M\"\"\",007,-1234.5\n2026-03-14,Café,,12\n".into(),
        german.into(),
        german.chars().map(|c| if c == '€' { 0x80 } else { c as u8 }).collect(),
        "\u{feff}sep=|\rDate|Payee|No|Amount\r2/3/2026|Müller, \"M\"|=\"007\"|1 234,50-\r14/3/2026| Café ||+12\r".encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "03/02/2026,\"Müller, \"\"M\"\"\",007,\"($1,234.50)\"\n03/14/2026,Café,,$12.00".into(),
        "Statement\t\t\t\n\t\t\t\nDate\tPayee\tNo\tAmount\n2 Mar 2026\tMüller, \"M\"\t007\t1'234.50 DR\n14 Mar 2026\tCafé\t\t12.00 CR\nTotal\t\t\t-1222.50\n".into(),
        "Date;Payee;No;Amount\n\"Mar 2, 2026\";Müller, \"M\";007;−1234,5\nDate;Payee;No;Amount\n2026/03/14;Café;;1,2E+1\nPrinted by the bank\n".into(),
        ",Payee,No,Amount\n2026年3月2日,\"Müller, \"\"M\"\"\",007,\"-1,234.50 EUR\"\n\n14-Mar-26,Café,,EUR 12\n".into(),
        "0234;2026-03-01;2026-03-31;99,37 EUR\n\nDate;Payee;No;Amount\n2026-03-02;Müller, \"M\";007;－１２３４,５\n2026-03-14;Café;;１２\n".into(),
    ];
    Setup::default().run(async |rig| {
        let rows = json!([["2026-03-02", "Müller, \"M\"", "007", -1234.5], ["2026-03-14", "Café", null, 12]]);
        for (number, file) in files.iter().enumerate() {
            let table = format!("t{number}");
            let first = import(rig, &table, file, json!({})).await.unwrap();
            assert_eq!(values(rig, &table).await, rows, "{first}");
            let again = import(rig, &table, file, json!({})).await.unwrap();
            assert_eq!([&first["inserted"], &again["inserted"], &again["skipped"]], [2, 0, 2]);
            if number == 1 {
                assert_eq!(
                    first["table"]["columns"],
                    json!({"Tag": "text", "Empfänger": "text", "Nr.": "text", "Betrag (€)": "number"})
                );
                assert!(
                    first["notes"][1].as_str().unwrap().contains("8 (Alter Kontostand | 99,00)"),
                    "{first}"
                );
            }
        }
    });
}

#[test]
fn overlapping_files_add_only_new_rows_and_equal_payments_all_count() {
    Setup::default().run(async |rig| {
        let file = |days: std::ops::Range<u32>| {
            let rows = days.map(|day| format!("{},Coffee,-3.50,\n", day / 2)).collect::<String>();
            format!("Day,What,Debit,Credit\n{rows}")
        };
        import(rig, "t", file(0..20_001), json!({})).await.unwrap();
        let next =
            import(rig, "t", file(19_000..20_004) + "10003,Pay,,\"1,000.25\"\n", json!({})).await.unwrap();
        assert_eq!([&next["inserted"], &next["skipped"], &next["table"]["rows"]], [4, 1001, 20_005]);
        let sums = rebuilt(rig, "SELECT sum(Debit) d, sum(Credit) c FROM t").await;
        assert_eq!(sums, json!([{"d": -70_014.0, "c": 1000.25}]));

        let keyed = json!({"key": ["id"], "rename": {"Ref #": "id"}, "drop": ["Balance"]});
        import(rig, "k", "Ref #,Sum,Balance\n1,5,5\n2,6,11\n", keyed).await.unwrap();
        let next = import(rig, "k", "sum,ID\n7,2\n8,3\n", json!({})).await.unwrap();
        assert!(next["notes"][0].as_str().unwrap().ends_with("the row that has it: 2."), "{next}");
        assert_eq!(values(rig, "k").await, json!([[1, 5], [2, 6], [3, 8]]));
    });
}

#[test]
fn a_row_that_was_edited_is_not_imported_again() {
    Setup::default().run(async |rig| {
        import(rig, "t", "What,Sum\nREWE 17,5\nREWE 17,5\nRent,900\n", json!({})).await.unwrap();
        let edit =
            json!({"action": "update", "table": "t", "data": {"What": "Food"}, "conditions": {"Sum": 5}});
        rig.call(TOOL, edit).await;
        rig.call(TOOL, json!({"action": "alter_table", "table": "t", "rename": {"What": "Payee"}})).await;
        for (rows, inserted) in
            [("Food,5\nFood,5\n", 0), ("REWE 17,5\nREWE 17,5\n", 0), (&"REWE 17,5\n".repeat(3), 1)]
        {
            let again = import(rig, "t", format!("Payee,Sum\nRent,900\n{rows}"), json!({})).await.unwrap();
            assert_eq!(again["inserted"], inserted, "{rows}");
        }
        assert_eq!(values(rig, "t").await, json!([["Food", 5], ["Food", 5], ["Rent", 900], ["REWE 17", 5]]));
    });
}

#[test]
fn what_can_be_read_in_two_ways_is_said_and_a_bad_file_changes_nothing() {
    Setup::default().run(async |rig| {
        let doubtful = "Date;Sum;Size\n01/02/2026;1.234;1\n03/02/2026;5;2\n04/02/2026;6;big\n";
        for file in [doubtful, "What,Sum\na,1.234\n", "What,Sum\na,\"1,234\"\n", "What\tSum\na\t1.234\n"] {
            refused(
                import(rig, "a", file, json!({})).await,
                silica_events::ErrorCode::Ambiguous,
                "234 in `Sum`",
            );
        }
        let notes = import(rig, "a", doubtful, json!({"format": {"decimal": ","}})).await.unwrap()["notes"]
            .to_string();
        assert!(["day_first", "line 4 has `big`"].iter().all(|it| notes.contains(it)), "{notes}");
        assert_eq!(values(rig, "a").await[0], json!(["01/02/2026", 1234, "1"]));
        import(rig, "b", doubtful, json!({"format": {"day_first": false, "decimal": "."}})).await.unwrap();
        assert_eq!(values(rig, "b").await[0], json!(["2026-01-02", 1.234, "1"]));

        let writes = rig.events(WRITES).await.len();
        for (file, code, words) in [
            (doubtful, silica_events::ErrorCode::Ambiguous, "day_first"),
            ("Sum,Size\n1,a\nmany,b\n", InvalidArguments, "in line 3, `Sum` holds numbers, not `many`"),
            ("Sum,Colour\n1,red\n", InvalidArguments, "no column `Colour`"),
            ("Sum,Size\n1,a\n2,b\n3,c,d\n4,e\n", InvalidArguments, "line 4 has 3 cells"),
            ("Sum,Size\n\n1,\"a\n2,b\n", InvalidArguments, "line 3 opens a quotation mark"),
            ("\n,,\n", InvalidArguments, "no rows"),
            ("\0\0\u{1}\0", InvalidArguments, "neither a workbook nor"),
        ] {
            refused(import(rig, "b", file, json!({})).await, code, words);
        }
        assert_eq!(rig.events(WRITES).await.len(), writes);
    });
}

#[test]
fn an_export_keeps_text_as_text_and_imports_again() {
    Setup::default().run(async |rig| {
        create(rig, "t", json!({"what": "text", "code": "text", "n": "number", "ok": "boolean"})).await;
        let rows = json!([
            {"what": "=1+1", "code": "007", "n": -1.5, "ok": true},
            {"what": "ä, \"b\"\nc", "code": "-2", "n": 1_844_674_407_370_955_161_i64, "ok": false},
        ]);
        insert(rig, "t", rows.clone()).await;
        for kind in ["csv", "tsv", "xlsx"] {
            let path = rig.files.join(format!("out.{kind}"));
            assert_eq!(
                rig.call(TOOL, json!({"action": "export", "table": "t", "path": path})).await["exported"],
                2
            );
            rig.call(TOOL, json!({"action": "import", "table": kind, "path": path})).await;
            assert_eq!(select(rig, &format!("SELECT * FROM {kind}")).await, rows, "{kind}");
        }
        let csv = fs::read_to_string(rig.files.join("out.csv")).unwrap();
        assert!(csv.starts_with("\u{feff}what,code,n,ok\r\n'=1+1,007,-1.5,true\r\n"), "{csv}");
        for (number, path) in [(1.234, "a.csv"), (-123.456, "b.tsv"), (0.125, "c.csv")] {
            let (sql, table) = (format!("SELECT 'x' AS what, {number} AS n"), path.replace('.', "_"));
            rig.call(TOOL, json!({"action": "export", "sql": sql, "path": path})).await;
            rig.call(TOOL, json!({"action": "import", "table": table, "path": path})).await;
            assert_eq!(values(rig, &table).await, json!([["x", number]]));
        }

        let sql =
            "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000) SELECT i FROM n";
        assert_eq!(
            rig.call(TOOL, json!({"action": "export", "sql": sql, "path": "n.csv"})).await["exported"],
            5000
        );
        rig.being("Ada").await;
        let outside = rig.files.join("out.csv");
        for arguments in [
            json!({"action": "import", "table": "t", "path": outside}),
            json!({"action": "export", "sql": "SELECT 1", "path": outside}),
        ] {
            refused(rig.call_as("Ada", TOOL, arguments).await, Denied, "no rule allows it");
        }
    });
}
