//! Fuzzes the import of CSV files.

use std::fs;

use serde_json::{Value, json};
use silica::Engine;

use super::engine::BEING;

pub fn seeds() -> Vec<Vec<u8>> {
    [
        "Date,Payee,No,Amount\n2026-03-02,\"Müller, \"\"M\"\"\",007,-1234.5\n2026-03-14,Café,,12\n",
        "\"Konto:\";\"DE02\"\r\n\r\n\"Tag\";\"Betrag (€)\";\r\n\"02.03.26\";\"-1.234,50 €\";\r\n\"14.03.26\";\"12,00\";\r\n",
        "\u{feff}sep=|\rDate|No|Amount\r2/3/2026|=\"007\"|1 234,50-\r14/3/2026||+12\r",
        "03/02/2026 09:30,\"($1,234.50)\",5%\n03/14/2026 1:05 PM,$12.00,1e3",
        "Date\tAmount\n2 Mar 2026\t1'234.50 DR\n2026年3月14日\t１２ CR\nTotal\t-1222.50\n",
    ]
    .map(Into::into)
    .into()
}

pub async fn check(engine: &Engine, input: &[u8]) -> bool {
    let folder = engine.core().home.workspace(BEING);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("in.csv"), input).unwrap();
    let run = async |call: Value| engine.call("database", call).await.unwrap().into_result();
    let import = json!({"action": "import", "table": "t", "path": folder.join("in.csv")});
    let count = json!({"action": "query", "sql": "SELECT count(*) AS n FROM t"});
    let Ok(first) = run(import.clone()).await else {
        assert!(run(count).await.is_err(), "a refused file left a table behind");
        return false;
    };
    let again = run(import).await.expect("a file that was imported can be imported again");
    assert_eq!(run(count).await.unwrap()["items"][0]["n"], first["inserted"], "{first}, and then {again}");
    run(json!({"action": "drop_table", "table": "t"})).await.unwrap();
    true
}
