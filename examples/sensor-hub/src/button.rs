//! A debounced button.

use ebbpool_core::Context;

use crate::{Board, Report, report::send_later};

pub(crate) struct Button<B: Board> {
    board: &'static B,
    was_down: bool,
    presses: u32,
}

impl<B: Board> Button<B> {
    pub(crate) const fn new(board: &'static B) -> Self {
        Self { board, was_down: false, presses: 0 }
    }

    /// Runs once there has been no edge for [`DEBOUNCE`](crate::DEBOUNCE).
    pub(crate) fn settled(&mut self, _: &mut Context<'_>) {
        let is_down = self.board.is_button_down();
        if is_down && !self.was_down {
            self.presses = self.presses.wrapping_add(1);
            send_later(self.board, Report::Button { presses: self.presses });
        }
        self.was_down = is_down;
    }
}
