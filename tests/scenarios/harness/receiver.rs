//! A server on loopback that records what it is sent.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinSet, spawn_local};

use super::Site;

#[derive(Debug)]
pub struct Request {
    pub method: String,
    path: String,
    headers: BTreeMap<String, String>,
    body: Vec<u8>,
}

impl Request {
    pub fn json(&self) -> Value {
        assert_eq!(self.headers["content-type"], "application/json");
        serde_json::from_slice(&self.body).unwrap()
    }
}

pub struct Receiver {
    port: u16,
    requests: Rc<RefCell<Vec<Request>>>,
    _slow_clock: JoinSet<()>,
}

impl Receiver {
    pub fn start(site: &Site) -> Self {
        let requests = Rc::<RefCell<Vec<Request>>>::default();
        let log = requests.clone();
        let port = site.block_on(async {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let port = listener.local_addr().unwrap().port();
            spawn_local(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    spawn_local(answer(BufReader::new(stream), log.clone()));
                }
            });
            port
        });
        Self {
            port,
            requests,
            _slow_clock: site.slow_clock(),
        }
    }

    /// The URL for `503,200` is answered 503 the first time, and 200 from then on. `drop` closes
    /// the connection, and `hang` never answers.
    pub fn url(&self, answers: &str) -> String {
        format!("http://127.0.0.1:{}/{answers}/s3cret", self.port)
    }

    /// What it has been sent since the last call.
    pub fn received(&self) -> Vec<Request> {
        self.requests.take()
    }

    pub fn methods(&self) -> Vec<String> {
        self.received().into_iter().map(|it| it.method).collect()
    }
}

async fn answer(mut stream: BufReader<TcpStream>, log: Rc<RefCell<Vec<Request>>>) {
    let request = read(&mut stream).await;
    let earlier = log
        .borrow()
        .iter()
        .filter(|it| it.path == request.path)
        .count();
    let answers = request.path.split('/').nth(1).unwrap().split(',');
    let answer = answers.take(earlier + 1).last().unwrap().to_owned();
    log.borrow_mut().push(request);
    match answer.as_str() {
        "drop" => return,
        "hang" => {}
        status => {
            // Its body never ends.
            let head = format!("HTTP/1.1 {status} -\r\nLocation: /200/elsewhere\r\n\r\n");
            stream.write_all(head.as_bytes()).await.unwrap();
        }
    }
    std::future::pending().await
}

async fn read(stream: &mut BufReader<TcpStream>) -> Request {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        assert!(stream.read_line(&mut head).await.unwrap() > 0, "{head}");
    }
    let fields = head.lines().filter_map(|line| line.split_once(": "));
    let headers: BTreeMap<_, _> = fields
        .map(|(name, value)| (name.to_lowercase(), value.to_owned()))
        .collect();
    let length = headers.get("content-length");
    let mut body = vec![0; length.map_or(0, |it| it.parse().unwrap())];
    stream.read_exact(&mut body).await.unwrap();
    let mut words = head.split(' ').map(str::to_owned);
    Request {
        method: words.next().unwrap(),
        path: words.next().unwrap(),
        headers,
        body,
    }
}
