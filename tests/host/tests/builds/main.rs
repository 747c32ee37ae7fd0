//! Builds the programs in `programs`.
//!
//! Each compiles as it stands. `--cfg wrong="NAME"` adds one mistake, and the build must then fail
//! with the code or words in the `// error:` comment above that mistake.

use std::{
    fs,
    process::{Command, Output},
};

fn cargo(verb: &str, program: &str, arguments: &[&str]) -> Output {
    Command::new(env!("CARGO"))
        .args([verb, "--quiet", "--locked", "--color=never", "--features=builds", "--bin", program])
        .args(["--target-dir", concat!(env!("CARGO_TARGET_TMPDIR"), "/builds")])
        .args(arguments)
        .output()
        .unwrap()
}

fn text(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap()
}

fn assert_each_mistake_is_refused(program: &str) {
    let correct = cargo("build", program, &[]);
    assert!(correct.status.success(), "{}", text(&correct.stderr));

    let source = fs::read_to_string(format!("tests/builds/programs/{program}.rs")).unwrap();
    let lines: Vec<&str> = source.lines().map(str::trim).collect();
    let mistakes: Vec<_> =
        lines.windows(2).filter(|pair| pair[1].starts_with("#[cfg(wrong")).collect();
    assert!(!mistakes.is_empty());
    for pair in mistakes {
        let expected = pair[0].strip_prefix("// error: ").expect("each mistake names its error");
        let mistake = pair[1].trim_start_matches("#[cfg(").trim_end_matches(")]");
        let build = cargo("rustc", program, &["--", "--cap-lints=allow", "--cfg", mistake]);
        let errors = text(&build.stderr);
        let is_named =
            errors.lines().any(|line| line.starts_with("error") && line.contains(expected));
        assert!(!build.status.success() && is_named, "{mistake} must give {expected}:\n{errors}");
    }
}

#[test]
fn what_is_not_send_or_sync_stays_on_its_thread() {
    assert_each_mistake_is_refused("threads");
}

#[test]
fn no_borrow_or_handle_outlives_its_scope() {
    assert_each_mistake_is_refused("lifetimes");
}

#[test]
fn what_does_not_fit_fixed_storage_names_the_capacity_to_raise() {
    assert_each_mistake_is_refused("capacities");
}

#[test]
fn timers_without_results_give_one_short_error_at_the_user_s_line() {
    assert_each_mistake_is_refused("timers");
    let build = cargo("rustc", "timers", &["--", "--cfg", "wrong=\"timers without results\""]);
    let errors = text(&build.stderr);
    let source = fs::read_to_string("tests/builds/programs/timers.rs").unwrap();
    let line = 1 + source.lines().position(|line| line.contains("cfg(wrong")).unwrap() + 1;
    assert_eq!(errors.matches("error[").count(), 1, "{errors}");
    let place = errors.lines().find(|line| line.contains("-->")).unwrap();
    assert!(place.contains(&format!("timers.rs:{line}:")), "{errors}");
    assert!(errors.lines().count() <= 15, "{errors}");
}

#[test]
fn with_panic_abort_a_pool_works_and_a_task_s_panic_ends_the_process() {
    let unwinding = cargo("run", "aborting", &[]);
    assert_eq!(
        text(&unwinding.stdout),
        "the sum is 36\nsurvived, since the task panicked: a task's panic\n"
    );

    let aborting = cargo("run", "aborting", &["--config", "profile.dev.panic='abort'"]);
    assert!(text(&aborting.stderr).contains("a task's panic"), "{}", text(&aborting.stderr));
    assert_eq!(text(&aborting.stdout), "the sum is 36\n");
    assert!(!aborting.status.success());
}
