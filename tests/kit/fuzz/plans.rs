//! Fuzzes what the short functions make of a message and of a small model's plan, with their dates and times in four
//! languages. An input is `MESSAGE|PLAN`. No call is carried out.

use std::sync::Arc;

use serde_json::{Map, Value};
use silica::async_trait;
use silica_events::{Parameters, Scenario};
use silica_models::{Delta, Message, Model, ModelError, Occasion, Prompt, Reply, Request};

use super::Check;

const TOOLS: [&str; 7] = ["disk", "timer", "memory", "calendar", "populate_board", "add_card", "read_board"];

pub fn seeds() -> Vec<Vec<u8>> {
    super::each_line(
        r#"
        Remind me in an hour and a half to stretch|remind("in an hour and a half", "stretch")
        Wake me every other Tuesday at 5:30|remind(when='every other Tuesday at 5:30', what='wake up')
        Erinnere mich am 4.5. um halb acht an den Müll|remind("am 4.5. um halb acht", "Müll")
        Avísame pasado mañana a las diez menos cuarto|remind("pasado mañana a las diez menos cuarto", "llamar")
        下周五下午三点半提醒我练琴|remind("下周五下午三点半", "练琴")
        How many days from 3 May 2041 until 4 October 2041?|date_info()
        What is the date 90 days after next Friday?|`date_info()`
        What is 4 May in the hebrew calendar?|convert_date(hebrew)
        Put "olive oil" in pantry.txt|add_to_file("pantry.txt", "olive oil")
        Copy a/b.md to c.md|copy_file("a/b.md", "c.md")
        My code is 9035, remember that|remember("My code is 9035")
        Make a board Trip with Ideas and Done|create_board("Trip", "Ideas", "Done")
        "#,
    )
}

/// Answers every question with one text.
struct Repeating(String);

#[async_trait]
impl Model for Repeating {
    async fn complete(
        &self,
        _: Request,
        _: &mut (dyn for<'a> FnMut(Delta<'a>) + Send),
    ) -> Result<Reply, ModelError> {
        Ok(Reply { text: self.0.clone(), ..Reply::default() })
    }
}

pub fn start() -> Check {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    Box::new(move |input| {
        let input = String::from_utf8_lossy(input);
        let (message, plan) = input.split_once('|').unwrap_or((&input, ""));
        let messages =
            vec![Message::User { text: format!("[Wednesday 2027-03-10 16:20 +01:00]\n\n{message}") }];
        let mut request = Request::new(Parameters::default(), Prompt { messages, ..Prompt::default() });
        let tools = TOOLS.map(str::to_owned).into();
        request.occasion = Some(Occasion { message: message.to_owned(), scenario: Scenario::Chat, tools });
        let model = silica_small::with_short_functions(Arc::new(Repeating(plan.to_owned())));
        let reply = runtime.block_on(model.complete(request, &mut |_| {})).unwrap();
        for call in &reply.calls {
            assert!(TOOLS.contains(&&*call.tool), "a tool that the being lacks is called: {call:?}");
            serde_json::from_str::<Map<String, Value>>(&call.arguments).expect("the arguments are an object");
        }
        assert!(!reply.calls.is_empty() || !reply.text.trim().is_empty(), "the reply is empty");
        !reply.calls.is_empty()
    })
}
