//! The caller's side of a sandbox.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Seek, Write},
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr},
    os::fd::{AsFd, OwnedFd},
    process::Stdio,
    sync::{Arc, atomic::Ordering},
};

use rustix::fs::{MemfdFlags, memfd_create};
use tokio::{
    io::{Interest, unix::AsyncFd},
    net::{TcpSocket, TcpStream},
    process::{Child, ChildStderr, ChildStdout, Command},
    sync::{Mutex, mpsc},
};

use super::{
    channel::{self, OUTER_VARIABLE, Order, Report},
    init, sys,
};
use crate::{Ending, Entrance, Plan};

type Filter = Box<dyn Fn(SocketAddr) -> bool + Send>;

/// A command in its sandbox. Dropping this kills all of its processes, and so does the end of this process.
pub struct Sandbox {
    outer: Child,
    network: Network,
    /// `Ready`, and then how the command ended.
    progress: mpsc::UnboundedReceiver<Report>,
    ending: Option<Ending>,
}

/// A handle to a sandbox's network, which has only loopback.
#[derive(Clone)]
pub struct Network(Arc<Shared>);

struct Shared {
    control: AsyncFd<OwnedFd>,
    /// The outer process's id. It is in the sandbox's network namespace.
    process: u32,
    filter: parking_lot::Mutex<Option<Filter>>,
    entrances: Mutex<mpsc::UnboundedReceiver<Entrance>>,
    sockets: Mutex<mpsc::UnboundedReceiver<Option<OwnedFd>>>,
}

impl Sandbox {
    /// Builds the sandbox. The command waits for [`start`](Self::start).
    pub async fn prepare(plan: &Plan) -> io::Result<Self> {
        if !init::IS_HOOKED.load(Ordering::Relaxed) {
            return Err(io::Error::other("this program doesn't run the code that comes before `main`"));
        }
        let [control, theirs] = sys::socket_pair()?;
        let mut file = File::from(memfd_create("plan", MemfdFlags::CLOEXEC)?);
        file.write_all(&serde_json::to_vec(plan)?)?;
        file.rewind()?;
        channel::send(&control, &Order::Prepare, Some(file.as_fd()))?;
        let outer = Command::new("/proc/self/exe")
            .arg0("silica-sandbox")
            .env_clear()
            .env(OUTER_VARIABLE, "1")
            .current_dir("/")
            .process_group(0)
            .stdin(theirs)
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (report, progress) = mpsc::unbounded_channel();
        let (entrance, entrances) = mpsc::unbounded_channel();
        let (socket, sockets) = mpsc::unbounded_channel();
        let network = Network(Arc::new(Shared {
            control: sys::register(control)?,
            process: outer.id().unwrap_or_default(),
            filter: None.into(),
            entrances: entrances.into(),
            sockets: sockets.into(),
        }));
        tokio::spawn(network.clone().read_reports(report, entrance, socket));
        let mut sandbox = Self { outer, network, progress, ending: None };
        sandbox.next_report().await?;
        Ok(sandbox)
    }

    /// Starts the command.
    pub fn start(&self) -> io::Result<()> {
        self.network.order(&Order::Start)
    }

    /// Takes the pipes of the command's output.
    pub fn output(&mut self) -> (Option<ChildStdout>, Option<ChildStderr>) {
        (self.outer.stdout.take(), self.outer.stderr.take())
    }

    /// The sandbox's network.
    pub fn network(&self) -> Network {
        self.network.clone()
    }

    /// Waits until the command has ended, and every process that it started is gone. It can be cancelled.
    pub async fn wait(&mut self) -> io::Result<Ending> {
        loop {
            if let Some(ending) = self.ending {
                return self.outer.wait().await.map(|_| ending);
            }
            if let Report::Ended(ending) = self.next_report().await? {
                self.ending = Some(ending);
            }
        }
    }

    /// Kills the command's processes, and waits until they are gone.
    pub async fn kill(&mut self) {
        sys::shut_down(&self.network.0.control);
        let _ = self.outer.wait().await;
    }

    async fn next_report(&mut self) -> io::Result<Report> {
        match self.progress.recv().await {
            Some(Report::Failed(why)) => Err(io::Error::other(why)),
            Some(report) => Ok(report),
            None => Err(io::Error::other("the sandbox's first process was killed")),
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        sys::shut_down(&self.network.0.control);
    }
}

impl Network {
    /// Says which loopback addresses the caller serves, as [`Entrance::Address`]. The filter is asked whenever the
    /// command connects to one. A server of the command's own comes first.
    pub fn serve_if(&self, filter: impl Fn(SocketAddr) -> bool + Send + 'static) {
        *self.0.filter.lock() = Some(Box::new(filter));
    }

    /// The next socket for the caller to serve, or `None` once the sandbox is gone.
    pub async fn next_entrance(&self) -> Option<Entrance> {
        self.0.entrances.lock().await.recv().await
    }

    /// Whether something in the sandbox listens on a TCP port.
    pub fn listens_on(&self, port: u16) -> bool {
        has_listener(&self.0.process.to_string(), port)
    }

    /// Connects to a server on the sandbox's loopback.
    pub async fn connect(&self, port: u16) -> io::Result<TcpStream> {
        match self.connect_to(Ipv4Addr::LOCALHOST.into(), port).await {
            Ok(stream) => Ok(stream),
            Err(_) => self.connect_to(Ipv6Addr::LOCALHOST.into(), port).await,
        }
    }

    async fn connect_to(&self, address: IpAddr, port: u16) -> io::Result<TcpStream> {
        let socket = {
            let mut sockets = self.0.sockets.lock().await;
            // A cancelled caller may have left its socket behind.
            while sockets.try_recv().is_ok() {}
            self.order(&Order::Socket { is_v6: address.is_ipv6() })?;
            sockets.recv().await.flatten().ok_or(io::ErrorKind::ConnectionRefused)?
        };
        TcpSocket::from_std_stream(socket.into()).connect((address, port).into()).await
    }

    fn order(&self, order: &Order) -> io::Result<()> {
        channel::send(&self.0.control, order, None)
    }

    async fn read_reports(
        self,
        progress: mpsc::UnboundedSender<Report>,
        entrances: mpsc::UnboundedSender<Entrance>,
        sockets: mpsc::UnboundedSender<Option<OwnedFd>>,
    ) {
        loop {
            let message =
                match self.0.control.async_io(Interest::READABLE, |socket| channel::receive(socket)).await {
                    Ok(message) => message,
                    // Init left an order unread. Its last report still follows.
                    Err(error) if error.kind() == io::ErrorKind::ConnectionReset => continue,
                    Err(_) => break,
                };
            match message {
                (Report::Proxy, Some(fd)) => drop(entrances.send(Entrance::Proxy(fd.into()))),
                (Report::Names, Some(fd)) => drop(entrances.send(Entrance::Names(fd.into()))),
                (Report::Address(address), Some(fd)) => {
                    drop(entrances.send(Entrance::Address(address, fd.into())))
                }
                (Report::Socket, fd) => drop(sockets.send(fd)),
                (Report::Connecting { call, address }, _) => {
                    let serve = self.0.filter.lock().as_ref().is_some_and(|filter| filter(address));
                    let _ = self.order(&Order::Release { call, serve: serve.then_some(address) });
                }
                (report, _) => drop(progress.send(report)),
            }
        }
        // The filter may hold a handle to this network.
        self.0.filter.lock().take();
    }
}

/// Whether something listens on a TCP port outside the sandboxes. Nothing is sent to it.
pub fn listens_on(port: u16) -> bool {
    has_listener("self", port)
}

fn has_listener(process: &str, port: u16) -> bool {
    const LISTENING: &str = "0A";
    let suffix = format!(":{port:04X}");
    ["tcp", "tcp6"].iter().filter_map(|table| File::open(format!("/proc/{process}/net/{table}")).ok()).any(
        |table| {
            let rows = BufReader::new(table).lines().skip(1).map_while(Result::ok);
            // The kernel lists the listening sockets first.
            rows.take_while(|row| row.split_whitespace().nth(3) == Some(LISTENING))
                .any(|row| row.split_whitespace().nth(1).is_some_and(|local| local.ends_with(&suffix)))
        },
    )
}
