//! `silica chat` holds a conversation with a being.

use std::{ops::ControlFlow, path::PathBuf};

use silica_core::Error;
use silica_events::{ConversationId, ErrorCode, Seq};
use tokio::sync::watch;

use super::{
    Failure, Outcome, Session, Style, To,
    ask::Recipient,
    history, inbox, input,
    mentions::{self, Completion},
    model, output, parse,
    pending::{Pending, WatchScope},
    prompt::Prompt,
    question, resume, status,
    transcript::{self, Detail, Transcript},
    turn_display::{TurnDisplay, Typed},
};
use crate::commands::{
    Ask, CompactConversation, Conversation, DefaultModel, History, LastChange, ListTools, RecentMessages,
    ShowDiff, Undo,
};

const HELP: &str = "\
/new [NAME]     start another conversation; this one can be resumed
/resume [NAME]  go back to a conversation
/undo           take back what the last turn changed
/diff           show what the last turn changed in files
/model [NAME]   show the model profiles, or choose the being's
/cost           show what this conversation has used
/compact        summarise this conversation, to make room in the context window
/being NAME     talk to another being
/dir [PATH]     open the being in a folder, or in none
/approvals      go through the open questions
/status         show how the engine is
/help           show this
/quit           leave, as Ctrl-D does
@FILE attaches a file, and Tab completes it. Pasted lines are one message, and so are lines that end in a backslash.
During a turn, Esc or Ctrl-C stops it, and a line that you type reaches the being at its next step.";

struct Chat<'a> {
    session: &'a Session,
    to: Recipient,
    pending: Pending,
    prompt: Prompt,
    typed: Typed,
    /// The conversation's folder, in which `@FILE` is looked up.
    folder: PathBuf,
    any_failed: bool,
}

pub async fn run(session: &Session, mut to: Recipient) -> Outcome {
    let engine = &session.engine;
    to.complete(engine).await?;
    check(session, &to).await?;
    if input::is_interactive() && to.dir.is_none() && to.conversation.is_none() {
        to.dir = super::repository::offer(engine, to.name()).await?;
    }
    greet(session, &to).await?;
    let (sender, snapshots) = watch::channel(WatchScope::Everything.fetch(engine).await?);
    let (pending, prompt, (typed, folder)) =
        (Pending::watching(snapshots), Prompt::new(), Default::default());
    let mut chat = Chat { session, to, pending, prompt, typed, folder, any_failed: false };
    if input::is_interactive() {
        chat.prompt.remember(engine.run(RecentMessages {}).await?.items);
    }
    chat.enter_conversation().await?;
    tokio::select! {
        outcome = chat.run() => outcome,
        never = WatchScope::Everything.watch(engine, sender) => match never {},
    }
}

/// Fails if the being, the project or the folder doesn't exist.
async fn check(session: &Session, to: &Recipient) -> Outcome {
    if let Some(dir) = &to.dir
        && !input::is_dir(dir).await
    {
        return Err(Error::not_found(format!("there is no folder {}", dir.display())).into());
    }
    let list = ListTools { as_being: to.being.clone(), scenario: None, project: to.project.clone() };
    Ok(session.engine.run(list).await.map(drop)?)
}

async fn greet(session: &Session, to: &Recipient) -> Outcome {
    let model = session.engine.run(DefaultModel {}).await?;
    if input::is_interactive() {
        output::hint(&format!("{} /help lists the commands.", describe_recipient(to)));
    }
    if let Some(notice) = &model.key_notice {
        status::announce(notice);
    } else if input::is_interactive() || model.picked_because.is_some() {
        let hint = if model.picked_because.is_some() { "; `silica init` chooses one" } else { "" };
        output::hint(&format!("The default model is {}{hint}.", status::model(&model)));
    }
    Ok(())
}

fn describe_recipient(to: &Recipient) -> String {
    let project = to.project.as_ref().map(|project| format!(" about {project}")).unwrap_or_default();
    let dir = to.dir.as_ref().map(|dir| format!(", in {}", dir.display())).unwrap_or_default();
    format!("Talking to {}{project}{dir}.", to.name())
}

impl Chat<'_> {
    async fn run(mut self) -> Outcome {
        self.pending.refresh().await;
        loop {
            TurnDisplay::new(self.session, Detail::Calls).show_pending(&mut self.pending).await?;
            self.pending.mark_read(&self.session.engine).await;
            let Some(line) = self.next_line().await? else { break };
            self.prompt.remember([line.clone()]);
            match self.handle_line(line).await {
                Ok(ControlFlow::Continue(())) => {}
                Ok(ControlFlow::Break(())) => break,
                Err(Failure::Failed(error)) => {
                    output::note(Style::Bad, &format!("error: {error}"));
                    self.any_failed = true;
                }
                Err(Failure::Shown) => self.any_failed = true,
                Err(failure) => return Err(failure),
            }
        }
        // A person has seen the errors; a script has only the exit code.
        if self.any_failed && !input::is_interactive() { Err(Failure::Shown) } else { Ok(()) }
    }

    /// Waits for the next line, and meanwhile shows new notices and questions.
    async fn next_line(&mut self) -> Outcome<Option<String>> {
        let Self { session, pending, prompt, typed, folder, .. } = self;
        if let Some(line) = typed.lines.pop_front() {
            output::note(Style::Plain, &format!("> {line}"));
            return Ok(Some(line));
        }
        let commands =
            HELP.lines().filter_map(|line| line.split(' ').next()).filter(|word| word.starts_with('/'));
        let completion =
            Completion { commands: commands.map(str::to_owned).collect(), folder: folder.clone() };
        let mut line = std::pin::pin!(prompt.next(std::mem::take(&mut typed.unfinished), completion));
        loop {
            tokio::select! {
                line = &mut line => return Ok(line?),
                () = pending.refresh() => {}
            }
            for notice in &pending.take_notices() {
                prompt.show_above(inbox::styled(To::Stderr, notice));
            }
            while let Some(approval) = pending.next_to_mention() {
                if input::is_interactive() {
                    let mention = format!("{}. Press Enter to see it.", question::headline(&approval));
                    prompt.show_above(To::Stderr.styled(Style::Warning, &mention) + "\n");
                } else {
                    question::explain(&session.engine, &approval);
                }
            }
            pending.mark_read(&session.engine).await;
        }
    }

    async fn handle_line(&mut self, line: String) -> Outcome<ControlFlow<()>> {
        let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
        let rest = rest.trim();
        match word {
            "" => {}
            "/quit" | "/exit" => return Ok(ControlFlow::Break(())),
            "/help" | "/?" => output::note(Style::Plain, HELP),
            "/status" => status::run(self.session).await?,
            "/approvals" if self.pending.requeue_skipped() => {}
            "/approvals" => output::hint("No question is open."),
            "/undo" | "/diff" | "/cost" | "/compact" if rest.is_empty() => {
                self.act_on_conversation(word).await?
            }
            "/model" => model::choose(self.session, self.to.name(), rest).await?,
            "/resume" => self.resume(rest).await?,
            "/new" => {
                self.to.dir = self
                    .current()
                    .await?
                    .conversation
                    .and_then(|it| it.dir)
                    .map(PathBuf::from)
                    .or(self.to.dir.take());
                self.to.start_new(&self.session.engine, (!rest.is_empty()).then(|| rest.to_owned())).await?;
                output::hint("This is a new conversation.");
            }
            "/being" => {
                // The folder was opened only to the previous being.
                let being = (!rest.is_empty()).then(|| rest.to_owned());
                self.switch_recipient(Recipient { being, ..Recipient::default() }).await?;
            }
            "/dir" => {
                let dir = (!rest.is_empty()).then(|| parse::absolute(rest)).transpose()?;
                self.switch_recipient(Recipient { dir, conversation: None, ..self.to.clone() }).await?;
            }
            _ if rest.is_empty() && is_command(word) => {
                return Err(Error::not_found(format!("there is no command {word}; /help lists them")).into());
            }
            _ => self.send(line).await?,
        }
        Ok(ControlFlow::Continue(()))
    }

    async fn switch_recipient(&mut self, to: Recipient) -> Outcome {
        check(self.session, &to).await?;
        output::hint(&describe_recipient(&to));
        self.to = to;
        self.enter_conversation().await
    }

    /// The last turns of the conversation that the next message goes to.
    async fn current(&self) -> Outcome<Conversation> {
        let Recipient { conversation, dir, .. } = self.to.clone();
        let (being, limit) = (Some(self.to.name().to_owned()), Some(resume::RECAP_TURNS));
        match self.session.engine.run(History { being, conversation, dir, limit, ..History::default() }).await
        {
            // A name that is new starts a conversation with the first message.
            Err(error) if error.code == ErrorCode::NotFound => Ok(Conversation::default()),
            read => Ok(read?),
        }
    }

    async fn enter_conversation(&mut self) -> Outcome {
        let current = self.current().await?;
        // Another terminal may start a new conversation for the folder, and this one must not follow it there.
        self.to.conversation =
            current.conversation.as_ref().map(|it| it.id.to_string()).or(self.to.conversation.take());
        let own = current.conversation.as_ref().and_then(|it| it.dir.as_ref()).map(PathBuf::from);
        if let Some(own) = own.as_ref().filter(|_| self.to.dir.is_none()) {
            output::hint(&format!("In this conversation, {} may use {}.", self.to.name(), own.display()));
        }
        self.folder = self.to.dir.clone().or(own).map_or_else(std::env::current_dir, Ok)?;
        if input::is_interactive() { resume::recap(self.session, &current) } else { Ok(()) }
    }

    async fn resume(&mut self, name: &str) -> Outcome {
        let engine = &self.session.engine;
        let name = if name.is_empty() {
            resume::pick(self.session, self.to.name()).await?
        } else {
            Some(name.to_owned())
        };
        let Some(name) = name else { return Ok(()) };
        let being = name.parse::<ConversationId>().is_err().then(|| self.to.name().to_owned());
        let history =
            History { being, conversation: Some(name), before: Some(Seq::START), ..History::default() };
        let (being, conversation) =
            engine.run(history).await?.conversation.map(|it| (it.being, it.id.to_string())).unzip();
        self.to = Recipient { being, conversation, ..Recipient::default() };
        self.enter_conversation().await
    }

    async fn act_on_conversation(&mut self, command: &str) -> Outcome {
        let (session, current) = (self.session, self.current().await?);
        let Some(view) = current.conversation.filter(|_| !current.items.is_empty()) else {
            output::hint("This conversation has no turn yet.");
            return Ok(());
        };
        let conversation = view.id.to_string();
        match command {
            "/compact" => {
                let (mut display, compact) = (
                    TurnDisplay::new(session, Detail::Questions),
                    CompactConversation { conversation, being: None },
                );
                output::hint("Summarising the conversation.");
                let summary = display.follow(compact, &mut self.pending).await??.reply.unwrap_or_default();
                let words = output::count(summary.split_whitespace().count(), "word");
                output::hint(&format!(
                    "The model now gets a summary of {words} in place of the turns so far."
                ));
            }
            "/cost" => output::note(
                Style::Plain,
                &format!("This conversation: {}", transcript::figures(current.usage, current.context)),
            ),
            _ => match session.engine.run(LastChange::new(conversation)).await? {
                None => output::hint("This conversation has no change that is not undone."),
                Some(turn) if command == "/undo" => history::undo(session, Undo::new(turn)).await?,
                Some(turn) => {
                    let diff = session.engine.run(ShowDiff::new(turn)).await?;
                    let mut transcript = Transcript::new(Detail::Text);
                    output::hint(&format!(
                        "Turn {turn} changed {}",
                        if diff.is_empty() { "no file." } else { "this:" }
                    ));
                    transcript.diff(diff.lines(), usize::MAX, "");
                    transcript.clear()?;
                }
            },
        }
        Ok(())
    }

    async fn send(&mut self, message: String) -> Outcome {
        let (attachments, missing) = mentions::mentioned_files(&message, &self.folder);
        attachments.iter().for_each(|file| output::hint(&format!("Attached {}.", file.display())));
        missing.iter().for_each(|name| output::hint(&format!("@{name} is no file, so it is sent as text.")));
        let display = TurnDisplay::new(self.session, Detail::for_output(self.session));
        let mut display = display.reading_keys(&mut self.typed);
        match display.follow(Ask { attachments, ..self.to.ask(message) }, &mut self.pending).await? {
            Ok(asked) => {
                self.to.conversation = asked.conversation.map(|id| id.to_string());
                display.reply(&asked)?;
            }
            Err(_) if display.was_cancelled() => output::hint("Stopped."),
            Err(error) => return Err(error.into()),
        }
        if input::is_interactive() { To::Stderr.line(Style::Plain, "") } else { Ok(()) }
    }
}

/// Returns whether this is a `/command`, and not a path such as `/etc/hosts`.
fn is_command(word: &str) -> bool {
    word.strip_prefix('/').is_some_and(|name| name.chars().all(|c| c.is_ascii_alphabetic()))
}
