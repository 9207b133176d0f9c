//! The code that runs inside a script's process.

use std::{cell::RefCell, io::Write, rc::Rc, sync::mpsc};

use rquickjs::{
    CaughtError, Context, Ctx, Function, Module, Object, Promise, Runtime, Value as Js, context::EvalOptions,
};
use serde_json::Value;
use silica_core::text;

use super::{
    forbidden,
    heap::Heap,
    protocol::{ChildMessage, Failure, Job, OUTPUT_BYTES, Task},
};
use crate::child_process::{self, Role};

const FILE: &str = "script";
/// A JavaScript function that gives the value of a name in the scope where it is placed.
const LOOK_UP: &str = "($name) => { try { return eval($name); } catch {} }";
const SCRIPT_STACK_BYTES: usize = 1 << 20;
/// Some built-ins recurse without QuickJS noticing, so the real stack is far larger.
const THREAD_STACK_BYTES: usize = 64 << 20;

pub static SCRIPT: Role = Role::named("silica-script");

#[allow(unsafe_code, reason = "it runs before `main`, where it needs nothing that `main` sets up")]
mod constructor {
    ctor::declarative::ctor! {
        #[ctor(unsafe)]
        fn before_main() {
            super::SCRIPT.take_over(super::read_input);
        }
    }
}

fn read_input() {
    let (sender, lines) = mpsc::channel();
    if std::thread::Builder::new().stack_size(THREAD_STACK_BYTES).spawn(move || serve(lines)).is_ok() {
        // This thread only reads stdin, so that the process exits with the engine whatever the script is doing.
        let _ = std::io::stdin().lines().map_while(Result::ok).try_for_each(|line| sender.send(line));
    }
}

fn serve(lines: mpsc::Receiver<String>) {
    // QuickJS has no access to files or sockets. With these limits, even an exploit of it can't open one.
    if child_process::restrict() {
        send(&ChildMessage::Ready);
        let lines = Rc::new(lines);
        while let Some(job) = lines.recv().ok().and_then(|line| serde_json::from_str(&line).ok()) {
            send(&run(&job, &lines));
        }
    }
    std::process::exit(1);
}

fn send(message: &ChildMessage) {
    let mut line = serde_json::to_vec(message).unwrap_or_default();
    line.push(b'\n');
    let mut out = std::io::stdout().lock();
    if out.write_all(&line).and_then(|()| out.flush()).is_err() {
        std::process::exit(0);
    }
}

fn run(job: &Job, lines: &Rc<mpsc::Receiver<String>>) -> ChildMessage {
    let output = Rc::new(RefCell::new(String::new()));
    let heap = Heap::default();
    let evaluated = Runtime::new_with_alloc(heap.clone()).and_then(|runtime| {
        let context = Context::full(&runtime)?;
        heap.limit(job.memory_bytes);
        runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
        Ok(context.with(|ctx| {
            let describe = |error| describe(CaughtError::from_error(&ctx, error), job, &heap);
            if job.task == Task::Check {
                return check(&ctx, &job.code, describe).map(|()| "null".to_owned());
            }
            prelude(&ctx, job, lines, &output).and_then(|host| evaluate(&ctx, job, &host)).map_err(describe)
        }))
    });
    let output = output.take();
    let failure = match evaluated {
        Ok(Ok(json)) if json.len() > job.result_bytes => too_large("the script's result", job),
        Ok(Ok(json)) => match serde_json::from_str(&json).ok().filter(is_shallow) {
            Some(value) => return ChildMessage::Done { value, output },
            None => {
                failure("the script's result is nested too deeply, or has text that is not Unicode", false)
            }
        },
        Ok(Err(failure)) => failure,
        Err(error) => failure(&error.to_string(), false),
    };
    ChildMessage::Failed(Failure { output, ..failure })
}

/// Sets up `tools`, `console` and the base class, and returns the functions that drive a job.
fn prelude<'js>(
    ctx: &Ctx<'js>,
    job: &Job,
    lines: &Rc<mpsc::Receiver<String>>,
    output: &Rc<RefCell<String>>,
) -> rquickjs::Result<Object<'js>> {
    let (lines, output, most_bytes) = (Rc::clone(lines), Rc::clone(output), job.result_bytes);
    let call = Function::new(ctx.clone(), move |tool: String, arguments: String| {
        let read = (tool.len() + arguments.len() <= most_bytes)
            .then(|| serde_json::from_str(&arguments).ok().filter(is_shallow));
        send(&ChildMessage::Call { tool, arguments: read.flatten()? });
        lines.recv().ok()
    })?;
    let print = Function::new(ctx.clone(), move |line: String| {
        let mut output = output.borrow_mut();
        if let Some(room) = OUTPUT_BYTES.checked_sub(output.len()) {
            output.push_str(text::head(&line, room));
            output.push_str(if line.len() >= room {
                "\n[The rest of the output was dropped.]\n"
            } else {
                "\n"
            });
        }
    })?;
    let setup: Function<'js> = eval(ctx, "prelude", include_str!("prelude.js").to_owned())?;
    setup.call((job.can_call.then_some(call), print))
}

/// A way to read code. Each wrapper has a line of its own, so columns stay as written and lines move by one.
#[derive(Clone, Copy)]
enum Form {
    FunctionBody,
    Expression,
    Module,
}

impl Form {
    /// Compiles code without running it. Returns a function that runs it, or null for a module.
    fn compile<'js>(self, ctx: &Ctx<'js>, code: &str) -> rquickjs::Result<Js<'js>> {
        match self {
            Self::FunctionBody => eval(ctx, FILE, format!("(async function () {{\n{code}\n}})")),
            Self::Expression => {
                eval(ctx, FILE, format!("() => (\n{}\n)", code.trim_end().trim_end_matches(';')))
            }
            Self::Module => {
                Module::declare(ctx.clone(), FILE, format!("\n{code}")).map(|_| Js::new_null(ctx.clone()))
            }
        }
    }
}

/// Checks that code compiles in some form, and uses nothing forbidden.
fn check(ctx: &Ctx<'_>, code: &str, describe: impl Fn(rquickjs::Error) -> Failure) -> Result<(), Failure> {
    let compile = |form: Form, code: &str| form.compile(ctx, code).map(drop).map_err(&describe);
    let mut failures = Vec::new();
    for form in [Form::Expression, Form::Module, Form::FunctionBody] {
        match compile(form, code) {
            Ok(()) => return forbidden::first_use(code, |probe| compile(form, probe)).map_or(Ok(()), Err),
            // Compiling a module also loads what it imports, which is the only source of this error.
            Err(failure) if failure.message.starts_with("ReferenceError") => {
                return Err(Failure {
                    message: "`import` is forbidden: there are no modules to load".into(),
                    ..failure
                });
            }
            Err(failure) => failures.push(failure),
        }
    }
    // The form that parsed furthest is the one that was meant.
    failures.into_iter().max_by_key(|failure| failure.position).map_or(Ok(()), Err)
}

/// The job's value, as JSON.
fn evaluate<'js>(ctx: &Ctx<'js>, job: &Job, host: &Object<'js>) -> rquickjs::Result<String> {
    let code = &job.code;
    let compiled = |form: Form| form.compile(ctx, code).map_err(|_| ctx.catch()).ok();
    let namespace = || {
        let source = format!("\n{code}\n;export const $lookUp = {LOOK_UP};");
        let (module, loaded) = Module::declare(ctx.clone(), FILE, source)?.eval()?;
        loaded.finish::<()>().and_then(|()| module.namespace())
    };
    let subject: Js<'js> = match &job.task {
        Task::Body | Task::Check => Form::FunctionBody.compile(ctx, code)?,
        Task::Class(_) | Task::Plugin(_) => namespace()?.into_value(),
        Task::Callback => match compiled(Form::Expression).and_then(Js::into_function) {
            Some(expression) => expression.call(())?,
            None if compiled(Form::FunctionBody).is_none() => namespace()?.get("default")?,
            // The function that the code ends in, or else all that it declares.
            None => match eval::<Js<'js>>(ctx, FILE, format!("\n{code}"))? {
                last if last.is_function() => last,
                _ => {
                    let look_up: Js<'js> = eval(ctx, FILE, LOOK_UP.to_owned())?;
                    host.get::<_, Function<'js>>("declared")?.call((code.as_str(), look_up))?
                }
            },
        },
    };
    let [task, input] =
        [serde_json::to_string(&job.task), serde_json::to_string(&job.input)].map(Result::unwrap_or_default);
    host.get::<_, Function<'js>>("run")?
        .call::<_, Promise<'js>>((subject, task, input, code.as_str()))?
        .finish()
}

fn eval<'js, T: rquickjs::FromJs<'js>>(ctx: &Ctx<'js>, file: &str, source: String) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    (options.strict, options.filename) = (false, Some(file.to_owned()));
    ctx.eval_with_options(source, options)
}

fn describe(error: CaughtError<'_>, job: &Job, heap: &Heap) -> Failure {
    let out_of_memory = || {
        failure(
            &format!(
                "the script ran out of its {} bytes of memory (limits.script_memory_bytes)",
                job.memory_bytes
            ),
            true,
        )
    };
    match error {
        CaughtError::Exception(exception) => {
            let message = exception.message().unwrap_or_default();
            let name: String = exception.get("name").unwrap_or_else(|_| "Error".to_owned());
            let position = exception.stack().and_then(|stack| position(&stack, job.code.lines().count()));
            match message.as_str() {
                "out of memory" if heap.ran_out() => out_of_memory(),
                "string too long" => out_of_memory(),
                "Maximum call stack size exceeded" => {
                    Failure { position, ..failure("the script recursed too deeply", true) }
                }
                _ => Failure { position, ..failure(&format!("{name}: {message}"), false) },
            }
        }
        // With no memory left even for an error, QuickJS throws null.
        CaughtError::Value(thrown) if thrown.is_null() && heap.ran_out() => out_of_memory(),
        CaughtError::Value(thrown) => {
            let json =
                thrown.ctx().json_stringify(&thrown).ok().flatten().and_then(|json| json.to_string().ok());
            failure(&format!("the script threw {}", json.as_deref().unwrap_or("something")), false)
        }
        CaughtError::Error(rquickjs::Error::WouldBlock) => {
            failure("the script waits for a promise that nothing will settle", false)
        }
        CaughtError::Error(rquickjs::Error::Allocation) => out_of_memory(),
        CaughtError::Error(error) => failure(&error.to_string(), false),
    }
}

/// The innermost position in the user's code that a stack trace names.
fn position(stack: &str, lines: usize) -> Option<(u32, u32)> {
    let (_, place) = stack.split_once(&format!("{FILE}:"))?;
    let mut numbers = place.split(|c: char| !c.is_ascii_digit()).map(str::parse::<u32>);
    let (line, column) = (numbers.next()?.ok()?, numbers.next()?.ok()?);
    Some((line.saturating_sub(1).clamp(1, lines.max(1) as u32), column))
}

/// Whether the value can still be parsed inside the few levels of nesting that the log and the socket add.
fn is_shallow(value: &Value) -> bool {
    fn depth(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
            _ => 0,
        }
    }
    depth(value) <= 100
}

fn too_large(what: &str, job: &Job) -> Failure {
    failure(&format!("{what} has more than {} bytes (limits.script_bytes)", job.result_bytes), true)
}

fn failure(message: &str, at_limit: bool) -> Failure {
    Failure {
        message: text::head(message, OUTPUT_BYTES / 4).to_owned(),
        position: None,
        at_limit,
        output: String::new(),
    }
}
