//! One bus for two drivers.

use embedded_hal::i2c::{ErrorType, I2c, Operation};

use crate::Board;

/// Locks the bus for one transfer at a time, so that it is free while a sensor measures.
pub(crate) struct SharedBus<B: Board>(pub(crate) &'static B);

impl<B: Board> ErrorType for SharedBus<B> {
    type Error = <B::Bus as ErrorType>::Error;
}

impl<B: Board> I2c for SharedBus<B> {
    fn transaction(&mut self, address: u8, steps: &mut [Operation<'_>]) -> Result<(), Self::Error> {
        self.0.bus().lock().transaction(address, steps)
    }
}
