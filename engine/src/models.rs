//! What an embedding program needs in order to bring a [`Model`] of its own.

pub use silica_events::{Dialect, Finish, JsonText, ModelFault, Parameters, Reasoning, ToolSchema};
pub use silica_models::{
    Call, Delta, Description, Image, Message, Model, ModelError, Preparation, Prompt, Reply, Request, Usage,
    WrittenCall,
};
