//! A being's turn, from message to reply.

use silica_tests::*;

#[test]
fn several_calls_in_one_reply_run_in_order_and_their_results_go_back() {
    let create = json!({"action": "create_being", "name": "Ada", "soul": "Kind."});
    let list = json!({"action": "list_beings"});
    Setup::new(steps([calls([("silicon_manager", create), ("silicon_manager", list)])])).run(async |rig| {
        assert_eq!(rig.ask("curator", "Hire Ada.").await, "done");
        let results = rig.model.last().results();
        assert_eq!(results[0]["result"]["name"], "Ada");
        assert_eq!(results[1]["result"]["items"][0]["id"], results[0]["result"]["id"]);
    });
}
