//! Runs each example as its user would.

#[cfg(unix)]
use std::fs;
use std::{
    env,
    path::{Path, PathBuf},
    process::{Command, Output},
    sync::LazyLock,
};

/// Builds the examples, since a run of this test alone would not, and finds them.
static EXAMPLES: LazyLock<PathBuf> = LazyLock::new(|| {
    let this_test = env::current_exe().unwrap();
    let profile = this_test.ancestors().nth(2).unwrap();
    let mut build = Command::new(env!("CARGO"));
    build.args(["build", "--quiet", "--examples", "--package", env!("CARGO_PKG_NAME")]);
    build.args(profile.ends_with("release").then_some("--release"));
    assert!(build.status().unwrap().success());
    profile.join("examples")
});

fn example(name: &str) -> Command {
    Command::new(EXAMPLES.join(name))
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

#[cfg(unix)]
const EMPTY: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
#[cfg(unix)]
const ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn checksum_in(directory: &Path, arguments: &[&str]) -> Output {
    example("checksum").args(arguments).current_dir(directory).output().unwrap()
}

#[test]
#[cfg(unix)]
fn checksum_sorts_by_path_follows_no_link_and_ends_with_the_stats() {
    let tree = tempfile::tempdir().unwrap();
    let path = |name| tree.path().join(name);
    fs::create_dir(path("a")).unwrap();
    fs::write(path("a/z"), "abc").unwrap();
    fs::write(path("a.txt"), "").unwrap();
    fs::write(path("b c"), "abc").unwrap();
    std::os::unix::fs::symlink("a", path("to-directory")).unwrap();
    std::os::unix::fs::symlink("a.txt", path("to-file")).unwrap();

    let output = checksum_in(tree.path(), &[]);
    assert_eq!(text(&output.stdout), format!("{EMPTY}  ./a.txt\n{ABC}  ./a/z\n{ABC}  ./b c\n"));
    assert!(text(&output.stderr).contains("completed 3"));
    assert!(output.status.success());

    let output = checksum_in(tree.path(), &["to-directory"]);
    assert_eq!((output.status.code(), output.stdout.len()), (Some(1), 0));
    assert_eq!(
        text(&checksum_in(tree.path(), &["to-directory/"]).stdout),
        format!("{ABC}  to-directory/z\n")
    );
}

#[test]
#[cfg(target_os = "linux")]
fn checksum_prints_odd_names_exactly_as_sha256sum_does() {
    use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

    let tree = tempfile::tempdir().unwrap();
    let names: [&[u8]; 6] =
        [b"./ space", b"./-", b"./back\\slash", b"./new\nline", b"./return\r", b"./\xff\xfe"];
    let names = names.map(OsStr::from_bytes);
    for (index, name) in names.iter().enumerate() {
        fs::write(tree.path().join(name), vec![7; index * 50_000]).unwrap();
    }
    let expected = Command::new("sha256sum").args(names).current_dir(&tree).output().unwrap();
    assert!(expected.status.success());
    assert_eq!(checksum_in(tree.path(), &["."]).stdout, expected.stdout);
}

#[test]
#[cfg(unix)]
fn checksum_names_an_unreadable_file_and_does_the_rest() {
    use std::os::unix::{fs::MetadataExt, fs::PermissionsExt, process::CommandExt};

    let scratch = tempfile::tempdir().unwrap();
    let set_mode =
        |path: &Path, mode| fs::set_permissions(path, fs::Permissions::from_mode(mode)).unwrap();
    let (program, tree) = (scratch.path().join("checksum"), scratch.path().join("tree"));
    // Copied by another process: a write handle of ours, inherited by another test's child, would
    // make the copy busy.
    assert!(
        Command::new("cp").arg(EXAMPLES.join("checksum")).arg(&program).status().unwrap().success()
    );
    fs::create_dir(&tree).unwrap();
    for (name, mode) in [("a", 0o644), ("locked", 0), ("z", 0o644)] {
        fs::write(tree.join(name), "abc").unwrap();
        set_mode(&tree.join(name), mode);
    }
    for path in [scratch.path(), &tree, &program] {
        set_mode(path, 0o755);
    }

    let mut command = Command::new(&program);
    // Root can read anything.
    if fs::metadata(&tree).unwrap().uid() == 0 {
        command.uid(65534);
    }
    let output = command.current_dir(&tree).output().unwrap();
    assert_eq!(text(&output.stdout), format!("{ABC}  ./a\n{ABC}  ./z\n"));
    assert!(text(&output.stderr).contains("./locked"));
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn checksum_names_a_missing_directory() {
    let output = checksum_in(tempfile::tempdir().unwrap().path(), &["nowhere"]);
    assert!(text(&output.stderr).contains("nowhere"));
    assert_eq!(output.status.code(), Some(1));
}

#[test]
fn tide_draws_the_pool_growing_and_ebbing_to_its_core_size() {
    let output = example("tide").output().unwrap();
    let drawing = text(&output.stdout);
    assert!(output.status.success());
    assert!(drawing.contains("queue │▒"), "{drawing}");
    assert!(drawing.lines().nth_back(1).unwrap().starts_with("workers │░░      │ 2"), "{drawing}");
}

#[test]
#[cfg(unix)]
fn jobs_saves_what_ctrl_c_left_unfinished_and_the_next_run_delivers_it() {
    use std::{
        io::{BufRead, BufReader, Write},
        process::Stdio,
    };

    use rustix::process::{Pid, Signal, kill_process};

    const JOBS: &str = "ash 1\nash 2\nash 3\nelm 4\n";
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("jobs.txt");
    fs::write(&file, JOBS).unwrap();
    let start_paused = || {
        let mut jobs = example("jobs");
        jobs.arg("--paused").arg(&file).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut jobs = jobs.spawn().unwrap();
        let mut log = BufReader::new(jobs.stdout.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(log.next().unwrap(), "4 jobs");
        (jobs, log)
    };

    let (mut jobs, log) = start_paused();
    kill_process(Pid::from_child(&jobs), Signal::INT).unwrap();
    assert_eq!(Vec::from_iter(log), ["4 unfinished"]);
    assert!(jobs.wait().unwrap().success());
    assert_eq!(fs::read_to_string(&file).unwrap(), JOBS);

    let (mut jobs, log) = start_paused();
    writeln!(jobs.stdin.as_ref().unwrap(), "resume").unwrap();
    let mut delivered = Vec::from_iter(log.filter(|line| line.ends_with(": ok")));
    delivered.sort();
    assert_eq!(delivered, ["ash 1: ok", "ash 2: ok", "ash 3: ok", "elm 4: ok"]);
    assert!(jobs.wait().unwrap().success());
    assert_eq!(fs::read_to_string(&file).unwrap(), "");
}
