//! The ports on which this process listens: its console, and its browsers' drivers and proxies.

use std::{
    collections::BTreeSet,
    net::{SocketAddr, UdpSocket},
};

use parking_lot::Mutex;
use silica_core::gate::address;

static CLAIMED: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());

/// While it lives, no request, page or confined command of a being reaches this port of this machine.
#[derive(Debug)]
pub struct OwnPort(u16);

impl OwnPort {
    /// Keeps beings from a port that this process listens on.
    pub fn claim(port: u16) -> Self {
        CLAIMED.lock().insert(port);
        Self(port)
    }

    /// The port.
    pub fn number(&self) -> u16 {
        self.0
    }

    /// Whether the address is one of these ports on this machine.
    pub(crate) fn is_at(to: SocketAddr) -> bool {
        let (is_claimed, address) = (CLAIMED.lock().contains(&to.port()), address::plain(to.ip()));
        // Only an address of this machine can be bound, and binding sends nothing.
        is_claimed
            && (address.is_loopback() || address.is_unspecified() || UdpSocket::bind((address, 0)).is_ok())
    }
}

impl Drop for OwnPort {
    fn drop(&mut self) {
        CLAIMED.lock().remove(&self.0);
    }
}
