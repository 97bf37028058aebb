//! Downloads debug files and programs from the servers in `DEBUGINFOD_URLS`, into the cache that gdb shares.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, anyhow, bail, ensure};
use tallyprof_symbolize::Download;
use tallyprof_symbols::{Binary, debuginfod_caches};
use ureq::tls::{RootCerts, TlsConfig};

use crate::terminal::{self, WrongUsage};

const USUAL_TIMEOUT: Duration = Duration::from_secs(30);
/// A server has the timeout for its answer, and again for each piece of this size.
const PIECE_BYTES: u64 = 100 << 10;
const LARGEST_GIB: u64 = 16;

/// What was asked for already, and the servers that were given up. Held while a download lasts.
static TRIED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

enum Message {
    Missing,
    /// With the size, if the server tells it.
    Found(Option<u64>),
    /// An empty one is the last.
    Piece(Vec<u8>),
}

enum Outcome {
    Saved,
    Missing,
    OtherFile,
}

fn servers() -> Vec<String> {
    let all = env::var("DEBUGINFOD_URLS").unwrap_or_default();
    all.split_whitespace()
        .filter(|word| word.contains("://"))
        .map(|url| url.trim_end_matches('/').to_owned())
        .collect()
}

/// The way to download, if that is wanted.
pub fn if_wanted(is_wanted: bool) -> Result<Option<Download>> {
    let mistake =
        "--debuginfod has no server to ask; set DEBUGINFOD_URLS to the address of your distribution's";
    ensure!(!is_wanted || !servers().is_empty(), WrongUsage(mistake.to_owned()));
    Ok(is_wanted.then_some(download))
}

fn download(kind: &str, build_id: &str, path: &str) {
    let mut tried = TRIED.lock().unwrap_or_else(PoisonError::into_inner);
    let name = path.rsplit('/').next().unwrap_or(path);
    if !tried.insert(format!("{build_id}/{kind}")) {
        return;
    }
    for server in servers() {
        if tried.contains(&server) {
            continue;
        }
        // A URL may hold a password.
        let shown = server.rsplit('@').next().unwrap_or_default().to_owned();
        match fetch(format!("{server}/buildid/{build_id}/{kind}"), (kind, build_id), name) {
            Ok(Outcome::Saved) => {
                return terminal::print_note(format_args!("downloaded the {kind} of {name} from {shown}"));
            }
            Ok(Outcome::Missing) => terminal::print_note(format_args!("{shown} has no {kind} of {name}")),
            Ok(Outcome::OtherFile) => terminal::print_warning(format_args!(
                "what {shown} sent as the {kind} of {name} is not of that build, and was dropped"
            )),
            Err(cause) => {
                terminal::print_warning(format_args!(
                    "gave up on {shown} at the {kind} of {name}: {cause:#}"
                ));
                tried.insert(server);
            }
        }
    }
}

fn fetch(url: String, (kind, build_id): (&str, &str), name: &str) -> Result<Outcome> {
    let seconds =
        env::var("DEBUGINFOD_TIMEOUT").ok().and_then(|text| text.trim().parse().ok()).filter(|&it| it > 0);
    let (timeout, (sender, receiver)) =
        (seconds.map_or(USUAL_TIMEOUT, Duration::from_secs), mpsc::sync_channel(4));
    // On a thread of its own, which can be left behind wherever it stalls.
    thread::Builder::new()
        .spawn(move || request(&url, &sender).map_err(|error| sender.send(Err(error))).is_ok())?;
    let next = || match receiver.recv_timeout(timeout) {
        Err(RecvTimeoutError::Timeout) => {
            Err(anyhow!("it stalled for {} s; DEBUGINFOD_TIMEOUT sets that time", timeout.as_secs()))
        }
        received => received?,
    };
    let bar = terminal::download_progress(name);
    let Message::Found(size) = next()? else { return Ok(Outcome::Missing) };
    size.into_iter().for_each(|size| bar.set_length(size));
    let cache = debuginfod_caches().next().context("there is no cache; set DEBUGINFOD_CACHE_PATH")?;
    let unwritable = || format!("cannot write to {}; set DEBUGINFOD_CACHE_PATH", cache.display());
    let mut file = fs::create_dir_all(&cache)
        .and_then(|()| tempfile::NamedTempFile::new_in(&cache))
        .with_context(unwritable)?;
    while let Message::Piece(bytes) = next()?
        && !bytes.is_empty()
    {
        file.write_all(&bytes).with_context(unwritable)?;
        bar.inc(bytes.len() as u64);
        ensure!(bar.position() <= LARGEST_GIB << 30, "the file is larger than {LARGEST_GIB} GiB");
    }
    if !is_of_build(file.path(), build_id) {
        return Ok(Outcome::OtherFile);
    }
    let folder = cache.join(build_id);
    fs::create_dir_all(&folder)
        .and_then(|()| Ok(file.persist(folder.join(kind))?))
        .with_context(unwritable)?;
    Ok(Outcome::Saved)
}

fn is_of_build(path: &Path, build_id: &str) -> bool {
    Binary::open(path).is_ok_and(|binary| binary.build_id().is_some() && binary.identity() == build_id)
}

fn request(url: &str, sender: &SyncSender<Result<Message>>) -> Result<()> {
    let send = |message| sender.send(Ok(message)).map_err(|_| anyhow!("nobody waits for it"));
    let tls = TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build();
    let body = match ureq::Agent::config_builder().tls_config(tls).build().new_agent().get(url).call() {
        Err(ureq::Error::StatusCode(404)) => return send(Message::Missing),
        Err(cause) => bail!(cause),
        Ok(response) => response.into_body(),
    };
    send(Message::Found(body.content_length()))?;
    let (mut body, mut size) = (body.into_reader(), 1);
    while size > 0 {
        let mut bytes = Vec::new();
        size = body.by_ref().take(PIECE_BYTES).read_to_end(&mut bytes)?;
        send(Message::Piece(bytes))?;
    }
    Ok(())
}
