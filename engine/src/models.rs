//! What an embedding program needs in order to bring a [`Model`] of its own.

pub use silica_events::{Dialect, Finish, JsonText, ModelFault, Parameters, Reasoning, ToolSchema};
pub use silica_models::{
    Call, Delta, Description, Image, Listing, Message, Model, ModelError, Occasion, Preparation, Price,
    Prompt, Rates, Reply, Request, Usage, WrittenCall,
};
