//! SQL that must mean what its writer means.

use super::*;

#[test]
fn a_misspelt_name_is_an_error_and_letters_beyond_ascii_have_a_case() {
    Setup::default().run(async |rig| {
        create(rig, "fruit", json!({"name": "text", "price": "number"})).await;
        let rows = json!([{"name": "Äpfel", "price": 2}, {"name": "A\u{308}PFELSAFT", "price": 3}, {"name": "ΟΔΟΣ 50%", "price": 10}]);
        insert(rig, "fruit", rows).await;
        let misspelt = json!({"action": "query", "sql": r#"SELECT sum("prise") FROM fruit"#});
        let error = rig.try_call(TOOL, misspelt).await.unwrap_err();
        assert!(error.message.contains("prise") && error.message.contains("has name, price"), "{error}");
        for (condition, sum) in [
            ("name LIKE 'äpfel%'", json!(5)),
            ("name LIKE '_pfel'", json!(2)),
            ("name LIKE '%f%t'", json!(3)),
            ("name NOT LIKE '%pfel%'", json!(10)),
            (r"name LIKE 'οδος %\%' ESCAPE '\'", json!(10)),
            ("name = 'äpfel' COLLATE NOCASE", json!(2)),
            ("lower(name) = 'äpfel' AND upper(name) = 'ÄPFEL'", json!(2)),
            ("name LIKE 'apfel%' OR name LIKE NULL", Value::Null),
        ] {
            assert_eq!(select(rig, &format!("SELECT sum(price) n FROM fruit WHERE {condition}")).await[0]["n"], sum, "{condition}");
        }
        let delete = json!({"action": "delete", "table": "fruit", "conditions": {"name": {"like": "äpfel%"}}});
        assert_eq!(rig.call(TOOL, delete).await["deleted"], 2);
        assert_eq!(rebuilt(rig, "SELECT price FROM fruit").await, json!([{"price": 10}]));
    });
}

#[test]
fn maths_and_statistics_work() {
    Setup::default().run(async |rig| {
        for (expression, expected) in [
            ("sqrt(16)", json!(4.0)),
            ("sqrt(-1)", Value::Null),
            ("floor(-2.5) || ceil(2.1) || trunc(2.9)", json!("-332")),
            ("floor(1844674407370955161)", json!(1_844_674_407_370_955_161_i64)),
            ("pow(2, 10) + log(100) + ln(exp(0)) + mod(7, 4)", json!(1029.0)),
            ("median(value)", json!(3.0)),
            ("percentile(value, 25)", json!(1.75)),
            ("var_pop(value)", json!(9.5)),
            ("median(value) FILTER (WHERE value > 9)", Value::Null),
        ] {
            let sql = format!("SELECT {expression} n FROM json_each('[9, 1, null, 4, 2]')");
            assert_eq!(select(rig, &sql).await[0]["n"], expected, "{expression}");
        }
        let error = rig.try_call(TOOL, json!({"action": "query", "sql": "SELECT median('12,50')"})).await;
        assert!(error.unwrap_err().message.contains("'12,50' is no number"));
    });
}

#[test]
fn a_script_reads_and_writes_large_integers_exactly() {
    Setup::default().run(async |rig| {
        let id = 1_844_674_407_370_955_161_i64;
        create(rig, "t", json!({"id": "integer"})).await;
        insert(rig, "t", json!({"id": id})).await;
        let code = r#"const [{ id }] = tools.call("database", { action: "query", table: "t" }).result.items;
            tools.call("database", { action: "insert", table: "t", data: { id: id + 1n } });
            return [id, `${id}`, JSON.stringify(JSON.parse('{"a":[-9007199254740993,1e21,7]}'))];"#;
        let ran = rig.call("execute_code", json!({"action": "run_script", "code": code})).await;
        assert_eq!(ran["value"], json!([id, id.to_string(), r#"{"a":[-9007199254740993,1e+21,7]}"#]));
        assert_eq!(select(rig, "SELECT max(id) id FROM t").await[0]["id"], id + 1);
    });
}
