//! Stands in for every host, on loopback. It is slow, and turns every third request away.

use std::{
    io::{self, BufRead, BufReader, Write},
    net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream},
    thread,
    time::Duration,
};

pub fn start() -> io::Result<SocketAddr> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let address = listener.local_addr()?;
    thread::spawn(move || {
        for (number, stream) in listener.incoming().flatten().enumerate() {
            thread::spawn(move || answer(&stream, if number % 3 == 2 { "busy" } else { "ok" }));
        }
    });
    Ok(address)
}

fn answer(mut stream: &TcpStream, reply: &str) -> io::Result<()> {
    BufReader::new(stream).read_line(&mut String::new())?;
    thread::sleep(Duration::from_millis(100));
    stream.write_all(reply.as_bytes())
}
