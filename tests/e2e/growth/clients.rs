//! Clients that read nothing get no more work done for them, are disconnected, and lock nobody out.

use silica::console::Console;
use silica_tests::{client::fetch, socket::Socket, *};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::{noise, pad};

/// Returns once the engine has closed the connection, without reading from it.
async fn disconnected(socket: &mut Socket) {
    while socket.0.write_all(&[b' '; 4096]).await.is_ok() {
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
    }
}

#[test]
fn a_client_that_reads_nothing_is_held_back_and_then_disconnected() {
    Setup::default().setting("limits.stalled_client_seconds", 1).run(async |rig| {
        pad(rig.core(), 100, &noise(1, 10_000));
        let (mut asking, mut subscribed) =
            (Socket::connect(&rig.home).await, Socket::connect(&rig.home).await);
        subscribed.send(1, "events.subscribe", json!({"after": 0})).await;
        for id in 0..30 {
            asking.send(id, "events", json!({})).await;
        }
        let write = json!({"action": "write", "content": "It was started."});
        asking.send(30, "call", json!({"tool": "memory", "arguments": write})).await;
        tokio::join!(disconnected(&mut asking), disconnected(&mut subscribed));
        assert_eq!(rig.events("tool_called").await, []);

        // One that reads gets everything, in a batch too.
        let mut reading = Socket::connect(&rig.home).await;
        let batch = Vec::from_iter((0..10).map(|id| socket::request(id, "events", json!({"limit": 20}))));
        reading.send_raw(json!(batch).to_string().as_bytes()).await;
        assert_eq!(reading.receive().await.unwrap()[9]["result"]["items"][19]["seq"], 20);
        reading.send(1, "events.subscribe", json!({"after": 0})).await;
        for seq in 1..=100 {
            assert_eq!(reading.receive().await.unwrap()["params"]["item"]["seq"], seq);
        }
    });
}

#[test]
fn the_console_answers_however_many_pages_wait_for_changes() {
    Setup::default().run(async |rig| {
        let console = Console::start(rig.engine(), Some("127.0.0.1:0")).await.unwrap();
        let (address, token) = (console.address(), console.link().split_once("token=").unwrap().1);
        let request =
            format!("GET /live HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {token}\r\n\r\n");
        let mut waiting = Vec::new();
        for _ in 0..260 {
            let (mut stream, mut status) = (TcpStream::connect(address).await.unwrap(), [0; 12]);
            stream.write_all(request.as_bytes()).await.unwrap();
            stream.read_exact(&mut status).await.unwrap();
            assert_eq!(&status, b"HTTP/1.1 200");
            waiting.push(stream);
        }
        let bearer = format!("Bearer {token}");
        assert_eq!(fetch(address, "GET /metrics", &[("authorization", &bearer)], "").await.status, 200);
        let _ = waiting[0].read_to_end(&mut Vec::new()).await;
    });
}
