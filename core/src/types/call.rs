//! The ways to call a user's closure.

use core::{marker::PhantomData, ops::ControlFlow};

use super::context::Context;

/// Ends with a value, or gives the closure back to be run again.
pub(crate) type Called<T, F> = ControlFlow<T, F>;

/// How a pool calls an `F`.
pub(crate) trait Call<F> {
    type Output;

    fn call(closure: F, context: &mut Context<'_>) -> Called<Self::Output, F>;

    /// As `call`, without a copy on the stack where that can be avoided.
    #[cfg(feature = "alloc")]
    #[expect(clippy::boxed_local, reason = "other implementations need the box")]
    fn call_boxed(
        closure: alloc::boxed::Box<F>,
        context: &mut Context<'_>,
    ) -> Called<Self::Output, alloc::boxed::Box<F>> {
        Self::call(*closure, context).map_continue(Into::into)
    }
}

pub(crate) struct Plain;

impl<F: FnOnce() -> T, T> Call<F> for Plain {
    type Output = T;

    #[inline]
    fn call(closure: F, _: &mut Context<'_>) -> Called<T, F> {
        ControlFlow::Break(closure())
    }

    #[cfg(feature = "alloc")]
    fn call_boxed(
        closure: alloc::boxed::Box<F>,
        _: &mut Context<'_>,
    ) -> Called<T, alloc::boxed::Box<F>> {
        // Only a `dyn FnOnce` is called where it lies.
        ControlFlow::Break((closure as alloc::boxed::Box<dyn FnOnce() -> T + '_>)())
    }
}

pub(crate) struct WithContext;

impl<F: FnOnce(&mut Context<'_>) -> T, T> Call<F> for WithContext {
    type Output = T;

    #[inline]
    fn call(closure: F, context: &mut Context<'_>) -> Called<T, F> {
        ControlFlow::Break(closure(context))
    }

    #[cfg(feature = "alloc")]
    fn call_boxed(
        closure: alloc::boxed::Box<F>,
        context: &mut Context<'_>,
    ) -> Called<T, alloc::boxed::Box<F>> {
        let closure: alloc::boxed::Box<dyn FnOnce(&mut Context<'_>) -> T + '_> = closure;
        ControlFlow::Break(closure(context))
    }
}

/// A closure and the value that it was to be given, as `try_execute_on` returns them.
#[derive(Debug)]
pub struct WithValue<V, F> {
    /// The value.
    pub value: V,
    /// The closure.
    pub task: F,
}

pub(crate) struct OnValue;

impl<V, F: FnOnce(V) -> T, T> Call<WithValue<V, F>> for OnValue {
    type Output = T;

    #[inline]
    fn call(closure: WithValue<V, F>, _: &mut Context<'_>) -> Called<T, WithValue<V, F>> {
        ControlFlow::Break((closure.task)(closure.value))
    }
}

/// A large closure, on the heap.
#[cfg_attr(not(feature = "alloc"), expect(dead_code))]
pub(crate) struct Boxed<C>(PhantomData<C>);

#[cfg(feature = "alloc")]
impl<F, C: Call<F>> Call<alloc::boxed::Box<F>> for Boxed<C> {
    type Output = C::Output;

    #[inline]
    fn call(
        closure: alloc::boxed::Box<F>,
        context: &mut Context<'_>,
    ) -> Called<C::Output, alloc::boxed::Box<F>> {
        C::call_boxed(closure, context)
    }
}

/// A periodic task.
pub(crate) struct Repeatedly;

impl<F: FnMut() -> ControlFlow<()>> Call<F> for Repeatedly {
    type Output = ();

    fn call(mut closure: F, _: &mut Context<'_>) -> Called<(), F> {
        closure().map_continue(|()| closure)
    }

    #[cfg(feature = "alloc")]
    fn call_boxed(
        mut closure: alloc::boxed::Box<F>,
        _: &mut Context<'_>,
    ) -> Called<(), alloc::boxed::Box<F>> {
        closure().map_continue(|()| closure)
    }
}
