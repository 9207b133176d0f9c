//! Checks the calls in `views.txt` against the typed requests and views that front ends use.

use silica_core::tool::{CrashKind, ToolRequest, look};
use silica_features::{chat::*, database::*, knowledge::*, memory::*, notes::*, timer::*};
use silica_tests::{Rig, Setup, Value, call, json, steps};
use silica_tools::{config::*, permission::*, silicon_manager::*};

/// A typed action: its tool, its name, and a function that passes a call through its types.
type Typed = (&'static str, Value, fn(&Value, &Value) -> (CrashKind, Value));

fn typed<R: ToolRequest + Default>() -> Typed {
    (R::TOOL, R::default().into_arguments().unwrap()["action"].take(), |arguments, result| {
        let view: R::View = serde_json::from_value(result.clone()).unwrap();
        // A call may spell its arguments in ways that only the tool's own check accepts.
        let request = serde_json::from_value::<R>(arguments.clone());
        (request.map_or(R::CRASH_KIND, |request| request.crash_kind()), json!(view))
    })
}

macro_rules! all_typed {
    ($($request:ty)*) => { [$(typed::<$request>()),*] };
}

#[test]
fn each_result_fits_its_view_and_each_read_needs_no_event() {
    Setup::default().run(async |rig| {
        let mut last_id = Value::Null;
        for line in include_str!("views.txt").lines() {
            let line = line.replace("LAST_ID", &last_id.to_string());
            let [tool, action, arguments] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            let mut arguments: Value = serde_json::from_str(arguments).unwrap();
            arguments["action"] = action.into();
            let mut result = rig.call(tool, arguments).await;
            if ["create", "add"].contains(&action) {
                last_id = result["id"].take();
            }
        }
        rig.idle().await;
        rig.model.script(steps([call("chat", json!({"action": "terminate_chat"}))]));
        let bye = json!({"action": "send_message", "target_id": "Ada", "message": "Bye."});
        rig.call_as("curator", "chat", bye).await.unwrap();
        rig.idle().await;
        check(rig).await;
    });
}

/// Every result must come back unchanged from its view, and every read must work without being recorded.
async fn check(rig: &Rig) {
    let actions = all_typed!(
        CreateTimer UpdateTimer ListTimers DeleteTimer PauseTimer ResumeTimer RunTimer ListTimerRuns
        SendMessage GetMessages CreateGroup AddMember RemoveMember GetChatInfo TerminateChat
        WriteMemory ReadMemory SearchMemories DeleteMemory ListMemories GetMemoryStats CompressMemory
        CreateNote ReadNote UpdateNote DeleteNote ListNotes GetNoteDirectory SearchNotes ListNotes<ProjectNotebook>
        AddTriple QueryTriples UpdateTriple DeleteTriple SearchTriples FindPaths ValidateTriple GetGraphStats
        CreateTable ListTables InsertRows QueryRows UpdateRows DeleteRows DropTable
        ListBeings CreateBeing GetBeing ResetBeing UpdateBeing PauseBeing ResumeBeing RetireBeing
        QueryPermission ManageAcl GetCallback SetCallback
        ReadSetting WriteSetting UnsetSetting ListSettings GetProfile SetProfile
    );
    let (core, called) = (rig.core(), rig.events("tool_called").await);
    for (tool, action, _) in &actions {
        let is_it = |call: &Value| call["tool"] == *tool && call["arguments"]["action"] == *action;
        assert!(called.iter().any(|call| is_it(&call.data)), "views.txt lacks {tool} {action}");
    }
    for finished in rig.events("tool_finished").await {
        let call = &called.iter().find(|call| Some(call.seq) == finished.cause).unwrap().data;
        let (arguments, result) = (&call["arguments"], &finished.data["outcome"]["result"]);
        let found =
            actions.iter().find(|(tool, action, _)| call["tool"] == *tool && arguments["action"] == *action);
        let Some((tool, _, through_types)) = found.filter(|_| finished.data["outcome"]["error"].is_null())
        else {
            continue;
        };
        let (crash_kind, again) = through_types(arguments, result);
        assert_eq!(again.to_string(), result.to_string(), "{call}");
        if crash_kind == CrashKind::Read {
            // What the call named may have been deleted since, but nothing may need a recorded call.
            let looked = look(core, core.find_being("curator").unwrap(), None, tool, arguments.clone()).await;
            assert_ne!(
                looked.err().map(|error| error.code),
                Some(silica_events::ErrorCode::Denied),
                "{call}"
            );
        }
    }
    assert_eq!(rig.events("tool_called").await.len(), called.len());
}
