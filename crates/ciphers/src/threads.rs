//! One long message on several threads.

use std::sync::{Mutex, PoisonError};
use std::vec::Vec;

/// About what a thread takes at a time: several times the cost of starting one.
pub(crate) const SHARE: usize = 256 << 10;

/// Runs `work` on up to `threads` threads, the caller's among them, and returns each one's result.
/// A thread that cannot be started is left out, so `work` should take its shares from a queue.
pub fn at_once<R: Send>(threads: usize, work: &(dyn Fn() -> R + Sync)) -> Vec<R> {
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        let joined = helpers
            .into_iter()
            .map(|helper| helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        [work()].into_iter().chain(joined).collect()
    })
}

/// Cuts shares off the front of `data`, ciphers them on up to `threads` threads, and returns the end
/// that is left for the caller. A share is a multiple of `unit`. The end has at least one unit if the
/// data has, so that whatever is special about a message's end happens there.
///
/// `fork` sees the shares in order, each before it is changed. It returns the state in which that
/// share starts, which `work` then takes with the share.
pub fn spread<'a, S>(
    threads: usize,
    unit: usize,
    data: &'a mut [u8],
    fork: &mut (dyn FnMut(&[u8]) -> S + Send),
    work: &(dyn Fn(S, &mut [u8]) + Sync),
) -> &'a mut [u8] {
    let share = SHARE.next_multiple_of(unit);
    let threads = threads.min(data.len() / share);
    if threads < 2 {
        return data;
    }
    let (front, end) = data.split_at_mut((data.len() / unit - 1) * unit);
    let queue = Mutex::new(front.chunks_mut(share).map(|share| (fork(share), share)));
    let take = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    at_once(threads, &|| core::iter::from_fn(take).for_each(|(state, share)| work(state, share)));
    end
}
