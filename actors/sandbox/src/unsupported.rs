//! The interface on systems that have no sandbox. No value of these types exists.
#![allow(missing_docs, reason = "the Linux version has the documentation")]

use std::{convert::Infallible, io, net::SocketAddr};

use tokio::{
    net::TcpStream,
    process::{ChildStderr, ChildStdout},
};

use crate::{Ending, Entrance, Plan};

fn unsupported() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "only Linux has a sandbox")
}

pub fn isolate() -> io::Result<bool> {
    Ok(false)
}

pub fn listens_on(_: u16) -> bool {
    false
}

pub struct Sandbox(Infallible);

impl Sandbox {
    pub async fn prepare(_: &Plan) -> io::Result<Self> {
        Err(unsupported())
    }

    pub fn start(&self) -> io::Result<()> {
        match self.0 {}
    }

    pub fn output(&mut self) -> (Option<ChildStdout>, Option<ChildStderr>) {
        match self.0 {}
    }

    pub fn network(&self) -> Network {
        match self.0 {}
    }

    pub async fn wait(&mut self) -> io::Result<Ending> {
        match self.0 {}
    }

    pub async fn kill(&mut self) {
        match self.0 {}
    }
}

#[derive(Clone)]
pub struct Network(Infallible);

impl Network {
    pub fn serve_if(&self, _: impl Fn(SocketAddr) -> bool + Send + 'static) {
        match self.0 {}
    }

    pub async fn next_entrance(&self) -> Option<Entrance> {
        match self.0 {}
    }

    pub fn listens_on(&self, _: u16) -> bool {
        match self.0 {}
    }

    pub async fn connect(&self, _: u16) -> io::Result<TcpStream> {
        match self.0 {}
    }
}
