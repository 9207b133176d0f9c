//! A command's name server. It sends nothing out: each name gets a loopback address that stands for it, and is
//! really looked up only once the gate has allowed a connection to it.

use std::net::{IpAddr, Ipv4Addr};

use parking_lot::Mutex;
use tokio::net::UdpSocket;

const FIRST_ADDRESS: u32 = Ipv4Addr::new(127, 128, 0, 1).to_bits();
const MAX_NAMES: usize = 1000;
const HEADER_BYTES: usize = 12;
/// The type and class of a question for an IPv4 address.
const A_RECORD: [u8; 4] = [0, 1, 0, 1];

/// The names that a command has asked for.
#[derive(Default)]
pub struct Names(Mutex<Vec<String>>);

impl Names {
    /// The name that an address stands for.
    pub fn of(&self, address: IpAddr) -> Option<String> {
        let IpAddr::V4(address) = address else { return None };
        self.0.lock().get(address.to_bits().checked_sub(FIRST_ADDRESS)? as usize).cloned()
    }

    pub async fn serve(&self, socket: UdpSocket) {
        let mut query = [0; 512];
        while let Ok((length, client)) = socket.recv_from(&mut query).await {
            if let Some(answer) = self.answer(query.split_at(length).0) {
                let _ = socket.send_to(&answer, client).await;
            }
        }
    }

    fn answer(&self, query: &[u8]) -> Option<Vec<u8>> {
        let (mut labels, mut at) = (Vec::new(), HEADER_BYTES);
        while let length @ 1.. = usize::from(*query.get(at)?) {
            labels.push(String::from_utf8_lossy(query.get(at + 1..=at + length)?));
            at += length + 1;
        }
        let mut answer = query.get(..at + 5)?.to_vec();
        let address =
            answer.ends_with(&A_RECORD).then(|| self.address(labels.join(".").to_lowercase())).flatten();
        // The header says: a response without an error, with one question and this many records.
        answer.splice(2..HEADER_BYTES, [0x81, 0x80, 0, 1, 0, address.is_some().into(), 0, 0, 0, 0]);
        if let Some(address) = address {
            // The record points back to the question's name, and holds for a minute.
            answer.extend([&[0xc0, 12][..], &A_RECORD, &[0, 0, 0, 60, 0, 4], &address.octets()].concat());
        }
        Some(answer)
    }

    fn address(&self, name: String) -> Option<Ipv4Addr> {
        if name.ends_with(".localhost") {
            return Some(Ipv4Addr::LOCALHOST);
        }
        let is_host = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        let mut names = self.0.lock();
        if is_host && names.len() < MAX_NAMES && !names.contains(&name) {
            names.push(name.clone());
        }
        Some(Ipv4Addr::from_bits(FIRST_ADDRESS + names.iter().position(|known| *known == name)? as u32))
    }
}
