//! Ways to run many tasks, built on the pool's own. A first reader can skip them.

pub(crate) mod scope;

#[cfg(feature = "alloc")]
pub(crate) mod map;

#[cfg(feature = "alloc")]
pub(crate) mod completions;
#[cfg(feature = "alloc")]
pub(crate) mod invoke;
#[cfg(feature = "std")]
pub(crate) mod keyed;

use crate::{
    error::RejectError,
    machine::{Request, WhenFull},
    meta::Class,
    pool::{Admission, PoolHandle},
    port::Port,
    raw::{scope::Group, submission::Submission},
    sync::broken,
};

impl<P: Port> PoolHandle<P> {
    /// Admits a scoped task or an item of a `map`. It meets no policy.
    #[inline]
    #[cfg_attr(not(feature = "std"), expect(unused_variables))]
    fn admit_batch(
        &self,
        submission: &mut Submission<'_>,
        group: Option<&Group>,
        when_full: WhenFull,
    ) -> Result<Admission, RejectError> {
        let engine = self.engine();
        submission.class = Class::Batch;
        self.prepare(submission);
        #[cfg(feature = "std")]
        if let Some(buffers) = engine.buffers.get()
            && buffers.offer(submission, engine.id(), engine.platform(), group)
        {
            return Ok(Admission::Accepted);
        }
        engine.admit(submission, Request::new(when_full)).unwrap_or_else(|| broken())
    }
}
