//! A simulated accelerometer: the timer interrupt fills a buffer, as DMA would, and hands it over.

use core::{cell::RefCell, time::Duration};

use critical_section::Mutex;
use static_cell::ConstStaticCell;

/// One for each of the pool's workers and queue slots, and one to fill.
const BUFFERS: usize = 8;

type Samples = [i16; 32];

/// Takes a frame in the interrupt, or gives it back.
type Consumer = fn(Frame) -> Result<(), Frame>;

/// A full buffer. Dropping it frees the buffer for another frame.
pub struct Frame(&'static mut [i16]);

struct Device {
    free: heapless::Vec<&'static mut [i16], BUFFERS>,
    consumer: Consumer,
    frames_left: u32,
    period_nanos: u32,
}

static DEVICE: Mutex<RefCell<Device>> = Mutex::new(RefCell::new(Device {
    free: heapless::Vec::new(),
    consumer: Err,
    frames_left: 0,
    period_nanos: 0,
}));

fn with_device<R>(access: impl FnOnce(&mut Device) -> R) -> R {
    critical_section::with(|cs| access(&mut DEVICE.borrow_ref_mut(cs)))
}

/// Says where frames go. Call it once.
pub fn install(consumer: Consumer) {
    static MEMORY: ConstStaticCell<[Samples; BUFFERS]> = ConstStaticCell::new([[0; _]; _]);
    let free = MEMORY.take().iter_mut().map(|samples| samples.as_mut_slice()).collect();
    with_device(|device| (device.free, device.consumer) = (free, consumer));
}

/// Starts to deliver `frames` frames, one every `period`.
pub fn capture(frames: u32, period: Duration) {
    let nanos = u32::try_from(period.as_nanos()).expect("the timer's periods end at four seconds");
    with_device(|device| (device.frames_left, device.period_nanos) = (frames, nanos));
    board::timer::start(nanos, on_interrupt);
}

/// Whether frames are still to come.
pub fn is_capturing() -> bool {
    with_device(|device| device.frames_left > 0)
}

fn on_interrupt() -> Option<u32> {
    let (buffer, consumer, next) = with_device(|device| {
        device.frames_left -= 1;
        let next = (device.frames_left > 0).then_some(device.period_nanos);
        (device.free.pop().expect("raise BUFFERS"), device.consumer, next)
    });
    let noise = board::timer::nanos();
    for (sample, shift) in buffer.iter_mut().zip(0..) {
        *sample = noise.rotate_right(shift) as i16;
    }
    if let Err(shed) = consumer(Frame(buffer)) {
        drop(shed);
    }
    next
}

impl AsRef<[i16]> for Frame {
    fn as_ref(&self) -> &[i16] {
        self.0
    }
}

impl Drop for Frame {
    fn drop(&mut self) {
        let buffer = core::mem::take(&mut self.0);
        with_device(|device| device.free.extend([buffer]));
    }
}
