//! Why a pool does not start.

use core::fmt;

use ebbpool_core::ConfigError;

use crate::kernel::{self, TASK_LIMITS};

/// The least stack that a worker may have, after the kernel's control block is taken from
/// `stack_bytes`. In an optimised build it covers a worker that only executes, and a context
/// switch. Tasks need theirs on top. It is 512 on a Cortex-M3 and above, and otherwise 640,
/// since a Cortex-M0 and RISC-V have larger frames.
pub const MIN_STACK_BYTES: usize =
    if cfg!(all(target_arch = "arm", target_has_atomic = "32")) { 512 } else { 640 };

/// A pool that cannot start. The message names the fix, and the pool is unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum StartError {
    /// The settings cannot work, or the pool was started before.
    Config(ConfigError),
    /// `stack_bytes` leaves less than [`MIN_STACK_BYTES`], or than `configMINIMAL_STACK_SIZE`.
    StackTooSmall {
        /// The least `stack_bytes` that this kernel allows.
        least: usize,
    },
    /// `stack_bytes` is more than the kernel's `configSTACK_DEPTH_TYPE` can count.
    StackTooLarge {
        /// The most that it can.
        most: usize,
    },
    /// The task priority is not below `configMAX_PRIORITIES`.
    PriorityTooHigh {
        /// The highest that the kernel has.
        highest: u32,
    },
}

/// Whether the kernel can make such a task.
#[inline]
pub(crate) fn check_task(stack_bytes: usize, priority: u32) -> Result<(), StartError> {
    let least =
        MIN_STACK_BYTES.max(kernel::smallest_stack_bytes()) + TASK_LIMITS.control_block_bytes;
    if stack_bytes < least {
        Err(StartError::StackTooSmall { least })
    } else if stack_bytes > TASK_LIMITS.largest_stack_bytes {
        Err(StartError::StackTooLarge { most: TASK_LIMITS.largest_stack_bytes })
    } else if priority >= TASK_LIMITS.priorities {
        Err(StartError::PriorityTooHigh { highest: TASK_LIMITS.priorities - 1 })
    } else {
        Ok(())
    }
}

impl From<ConfigError> for StartError {
    fn from(error: ConfigError) -> Self {
        Self::Config(error)
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Config(error) => error.fmt(f),
            Self::StackTooSmall { least } => {
                write!(f, "a worker's stack is too small: raise `stack_bytes` to at least {least}")
            }
            Self::StackTooLarge { most } => write!(
                f,
                "the kernel's stacks end at {most} bytes: lower `stack_bytes`, or widen \
                 configSTACK_DEPTH_TYPE"
            ),
            Self::PriorityTooHigh { highest } => write!(
                f,
                "the kernel's highest priority is {highest}: lower the pool's, or raise \
                 configMAX_PRIORITIES"
            ),
        }
    }
}

impl core::error::Error for StartError {}
