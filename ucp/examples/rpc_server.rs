//! A server on tokio answers clients that have no runtime:
//! `cargo run --release -p rucx-ucp --features tokio --example rpc_server`.
//!
//! A call is an active message whose header is a tag. Its answer is a message with that tag.

use std::error::Error;
use std::net::SocketAddr;

use rucx_ucp::{ActiveSend, ClientOptions, Context, Inbox, Letter, Listener, Settings, Waiting, Worker};
use tokio::task::{LocalSet, spawn_blocking, spawn_local};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const SHOUT: u16 = 1;
const CLIENTS: u64 = 3;
const CALLS_EACH: u64 = 100;

#[tokio::main(flavor = "current_thread")]
pub(crate) async fn main() -> Result<()> {
    let context = Context::new(Settings::from_env(None)?)?;
    let worker = Worker::with_waiting(&context, Waiting::Sleep)?;
    let listener = worker.listen("127.0.0.1:0".parse()?)?;
    let server = listener.address();

    let tasks = LocalSet::new();
    tasks.spawn_local(admit(worker.clone(), listener));
    tasks.spawn_local(serve(worker.inbox(SHOUT)));
    let clients = (0..CLIENTS).map(|id| {
        let context = context.clone();
        spawn_blocking(move || call(&context, server, id))
    });
    let clients: Vec<_> = clients.collect();
    for client in clients {
        worker.on_tokio(tasks.run_until(client)).await???;
    }
    println!("{server} answered {} calls", CLIENTS * CALLS_EACH);
    Ok(())
}

async fn admit(worker: Worker, listener: Listener) {
    loop {
        match listener.next().await.accept(&worker) {
            // The task keeps the connection open until the client leaves.
            Ok(endpoint) => drop(spawn_local(async move { endpoint.failed().await })),
            Err(error) => eprintln!("cannot accept a client: {error}"),
        }
    }
}

async fn serve(calls: Inbox) {
    loop {
        let call = calls.next().await;
        spawn_local(async { shout(call).await.unwrap_or_else(|error| eprintln!("a call failed: {error}")) });
    }
}

async fn shout(Letter { header, payload, reply }: Letter) -> Result<()> {
    let (tag, reply) = (u64::from_le_bytes(header[..].try_into()?), reply.ok_or("the call asks for no answer")?);
    let room = vec![0; payload.size()];
    let (received, mut text) = payload.start_receive(room).await;
    received?;
    text.make_ascii_uppercase();
    Ok(reply.start_send(tag, text).await.0?)
}

fn call(context: &Context, server: SocketAddr, id: u64) -> Result<()> {
    let worker = Worker::with_waiting(context, Waiting::Sleep)?;
    let endpoint = worker.connect_to(server, ClientOptions { id, from: None })?;
    for tag in 0..CALLS_EACH {
        let text = format!("call {tag} of client {id}. ").repeat(1 + 100 * tag as usize);
        endpoint
            .send_active(ActiveSend { id: SHOUT, header: &tag.to_le_bytes(), wants_reply: true }, text.as_bytes())?;
        let mut answer = vec![0; text.len()];
        worker.receive(tag, &mut answer)?;
        assert!(answer == text.to_uppercase().as_bytes(), "the answer to call {tag} is wrong");
    }
    Ok(endpoint.close()?)
}
