//! Typed requests, through the library and through the socket.

use silica::{
    ErrorCode,
    requests::{
        ListItem,
        beings::{CreateBeing, GetBeing, ListBeings},
        settings::{ReadSetting, WriteSetting},
        timers::{CreateTimer, ListTimers},
    },
};
use silica_tests::{socket::Socket, *};

#[test]
fn a_request_that_reads_appends_nothing_any_other_is_a_call_and_a_failed_one_is_an_error() {
    Setup::default().with(silica::Builder::without_built_in_tools).run(async |rig| {
        let engine = rig.engine();
        let clerk = CreateBeing { name: "clerk".into(), soul: "You file.".into() };
        let created = engine.perform(clerk.clone()).await.unwrap();
        assert_eq!(engine.perform(clerk).await.unwrap_err().code, ErrorCode::Conflict);
        engine.perform(WriteSetting::new("limits.beings", 7)).await.unwrap();
        let timer = CreateTimer { message: "File.".into(), interval: Some(3600.0), ..CreateTimer::default() };
        let timer = engine.perform_for("clerk", timer).await.unwrap();
        assert_eq!(rig.events("tool_called").await.len(), 4);

        let head = rig.core().log.head();
        assert_eq!(engine.list(ListBeings::default()).await.unwrap()[0].id, created.id);
        assert_eq!(engine.perform(ReadSetting { key: "limits.beings".into() }).await.unwrap().value, 7);
        let timers = engine.list(ListTimers::default()).await.unwrap();
        assert!(matches!(&timers[..], [ListItem::Readable(it)] if it.id == timer.id && it.being == "clerk"));
        let nobody = engine.perform(GetBeing { being_id: "nobody".into() }).await;
        assert_eq!(nobody.unwrap_err().code, ErrorCode::NotFound);

        let mut socket = Socket::connect(&rig.home).await;
        let get =
            |name| json!({"tool": "silicon_manager", "arguments": {"action": "get_code", "being_id": name}});
        assert_eq!(socket.request("perform", get("clerk")).await["result"]["soul"], "You file.");
        assert_eq!(socket.request("perform", get("nobody")).await["error"]["data"]["code"], "not_found");
        assert_eq!(rig.core().log.head(), head);
    });
}
