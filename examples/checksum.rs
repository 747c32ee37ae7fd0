//! Prints what `sha256sum` prints for each regular file under a directory, sorted by path.
//!
//!     cargo run --release --example checksum -- DIR

use std::{
    env,
    fs::File,
    io::{self, BufReader, BufWriter, IsTerminal, Write},
    path::{Path, PathBuf},
    process::ExitCode,
};

use ebbpool::ThreadPool;
use indicatif::{ProgressBar, ProgressIterator};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

fn main() -> ExitCode {
    let mut arguments = env::args_os().skip(1);
    let root = PathBuf::from(arguments.next().unwrap_or_else(|| ".".into()));
    if arguments.next().is_some() {
        eprintln!("checksum: give one directory, or none for the current one");
        return ExitCode::from(2);
    }
    match checksum_tree(&root) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("checksum: {error}");
            ExitCode::FAILURE
        }
    }
}

/// Returns whether everything could be read.
fn checksum_tree(root: &Path) -> io::Result<bool> {
    let (files, mut is_whole) = list_files(root);
    let pool = ThreadPool::default();

    // `map` is the back-pressure: it keeps a bounded number of files in flight and yields them in
    // order, so a slow reader of our output slows the pool down.
    let results = pool.map(files.clone(), |path| sha256(&path)).values();

    let progress = ProgressBar::new(files.len() as u64);
    let mut output = BufWriter::new(io::stdout().lock());
    let shares_the_screen = output.get_ref().is_terminal();
    for (path, result) in files.iter().zip(results).progress_with(progress.clone()) {
        match result {
            Ok(digest) if shares_the_screen => {
                progress.suspend(|| write_line(&mut output, &digest, path).and(output.flush()))?;
            }
            Ok(digest) => write_line(&mut output, &digest, path)?,
            Err(error) => {
                progress.suspend(|| eprintln!("checksum: {path:?}: {error}"));
                is_whole = false;
            }
        }
    }
    output.flush()?;
    progress.finish_and_clear();
    eprintln!("{}", pool.stats());
    Ok(is_whole)
}

/// The regular files in the order of their paths' bytes, and whether every directory could be read.
fn list_files(root: &Path) -> (Vec<PathBuf>, bool) {
    let (mut files, mut is_whole) = (Vec::new(), true);
    for entry in WalkDir::new(root).follow_root_links(false) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.push(entry.into_path()),
            Ok(entry) if entry.depth() == 0 && entry.path_is_symlink() => {
                eprintln!("checksum: {root:?} is a symbolic link: add a `/` to go through it");
                is_whole = false;
            }
            Ok(_) => {}
            Err(error) => {
                eprintln!("checksum: {error}");
                is_whole = false;
            }
        }
    }
    files.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    (files, is_whole)
}

fn sha256(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut BufReader::with_capacity(1 << 16, File::open(path)?), &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}

/// As `sha256sum`: a name that needs escapes is marked by a backslash before the digest.
fn write_line(output: &mut impl Write, digest: &str, path: &Path) -> io::Result<()> {
    let raw = path.as_os_str().as_encoded_bytes();
    let mut name = Vec::with_capacity(raw.len());
    for &byte in raw {
        match byte {
            b'\\' => name.extend(br"\\"),
            b'\n' => name.extend(br"\n"),
            b'\r' => name.extend(br"\r"),
            _ => name.push(byte),
        }
    }
    let mark = if name.len() > raw.len() { "\\" } else { "" };
    write!(output, "{mark}{digest}  ")?;
    output.write_all(&name)?;
    output.write_all(b"\n")
}
