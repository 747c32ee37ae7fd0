//! Turns the faults that the kernel detects into panics, which end the run with a failure.
//!
//! The kernel passes each hook a C string that outlives the call.
#![allow(unsafe_code, reason = "the kernel calls these by name")]

use core::ffi::{CStr, c_char, c_uint, c_void};

#[unsafe(no_mangle)]
unsafe extern "C" fn board_assertion_failed(file: *const c_char, line: c_uint) {
    // SAFETY: see the module's rule.
    let file = unsafe { CStr::from_ptr(file) };
    panic!("kernel assertion failed at {file:?}, line {line}");
}

#[unsafe(no_mangle)]
unsafe extern "C" fn vApplicationStackOverflowHook(_task: *mut c_void, name: *const c_char) {
    // SAFETY: see the module's rule.
    let name = unsafe { CStr::from_ptr(name) };
    panic!("the stack of {name:?} overflowed");
}
