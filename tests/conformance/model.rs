//! Random programs over several threads and streams, against a plain model.

use crate::Target;
use crate::common::{layout, positions};
use crate::random::{random_data, random_layout, random_shape};
use fastrand::Rng;
use pitchline::{Buffer, Device, Layout, Pending, Pinned, Stream, View};
use std::any::Any;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A buffer, and what it holds once all work so far has landed.
type Modelled = (Buffer<u16>, Vec<u16>);

/// What the threads share. A buffer is one thread's for a step, and passes on with its work in flight.
struct World {
    device: Device,
    streams: [Stream; 3],
    buffers: Mutex<Vec<Modelled>>,
}

struct Actor<'a> {
    world: &'a World,
    rng: Rng,
    /// One in this many buffers is large enough for every route.
    large: u32,
    reads: VecDeque<(Pending<Pinned<u16>>, Vec<u16>)>,
    /// These stay forgotten for many steps, but not for good, so that the books can balance.
    forgotten: VecDeque<ManuallyDrop<Box<dyn Any>>>,
}

fn gather(data: &[u16], view: &Layout) -> Vec<u16> {
    positions(view).map(|at| data[at]).collect()
}

fn scatter(data: &mut [u16], view: &Layout, values: &[u16]) {
    positions(view).zip(values).for_each(|(at, &value)| data[at] = value);
}

impl<'a> Actor<'a> {
    /// `None` stands for a blocking call.
    fn stream(&mut self) -> Option<&'a Stream> {
        self.world.streams.get(self.rng.usize(..4))
    }

    fn leave(&mut self, pending: impl Any) {
        if self.rng.u8(..16) == 0 {
            self.forgotten.push_back(ManuallyDrop::new(Box::new(pending)));
        }
    }

    fn take(&mut self) -> Modelled {
        let mut shelf = self.world.buffers.lock().unwrap();
        if shelf.len() > 4 {
            let index = self.rng.usize(..shelf.len());
            return shelf.swap_remove(index);
        }
        drop(shelf);
        let len = if self.rng.u32(..self.large) == 0 {
            self.rng.usize(1..1 << 20)
        } else {
            self.rng.usize(1..2000)
        };
        let (device, data) = (&self.world.device, random_data(&mut self.rng, len));
        match (self.stream(), self.rng.bool()) {
            (None, true) => (device.zeros(len).unwrap(), vec![0; len]),
            (None, false) => (device.upload(&data).unwrap(), data),
            (Some(stream), true) => (stream.zeros(len).unwrap().wait().unwrap(), vec![0; len]),
            (Some(stream), false) => stream.upload(data).unwrap().wait().unwrap(),
        }
    }

    /// A source and a destination of one shape, within these lengths.
    fn views(&mut self, src: usize, dst: usize) -> (Layout, Layout) {
        let rng = &mut self.rng;
        let mut len = rng.usize(1..=src.min(dst));
        while len > 1 {
            let shape = random_shape(rng, len);
            let (from, to) = (random_layout(rng, &shape, true), random_layout(rng, &shape, false));
            if from.1 <= src && to.1 <= dst {
                return (from.0, to.0);
            }
            len /= 2;
        }
        (layout(&[], &[], src - 1), layout(&[], &[], dst - 1))
    }

    fn step(&mut self) {
        let (device, stream) = (&self.world.device, self.stream());
        let ((source, theirs), (mut buffer, mut model)) = (self.take(), self.take());
        let (from, to) = self.views(theirs.len(), model.len());
        let (src, values) = (source.view(from.clone()).unwrap(), gather(&theirs, &from));
        let (mut dst, kind) = (buffer.view_mut(to.clone()).unwrap(), self.rng.u8(..8));
        if kind < 3 {
            scatter(&mut model, &to, &values);
        }
        match (kind, stream) {
            (0, None) => dst.copy_from(&src).unwrap(),
            (0, Some(stream)) => self.leave(stream.copy(&mut dst, &src).unwrap()),
            (1, None) => dst.copy_from(&View::new(&theirs, from).unwrap()).unwrap(),
            (1, Some(stream)) => self.leave(stream.write(&mut dst, values).unwrap()),
            (2, None) => dst.write(&src.read().unwrap()).unwrap(),
            (2, Some(stream)) => {
                self.leave(stream.write(&mut dst, (source.read().unwrap(), from)).unwrap())
            }
            (3, _) => {
                scatter(&mut model, &to, &vec![values[0]; to.len()]);
                match stream {
                    None => dst.fill(values[0]).unwrap(),
                    Some(stream) => self.leave(stream.fill(&mut dst, values[0]).unwrap()),
                }
            }
            (4, _) => {
                let mut pairs: Vec<_> = (0..model.len().min(40))
                    .map(|at| (self.rng.usize(..theirs.len()), at))
                    .collect();
                self.rng.shuffle(&mut pairs);
                pairs.iter().for_each(|&(from, to)| model[to] = theirs[from]);
                match stream {
                    None => buffer.copy_blocks(&source.as_view(), &pairs).unwrap(),
                    Some(stream) => self.leave(
                        stream
                            .copy_blocks(&mut buffer.as_view_mut(), &source.as_view(), &pairs)
                            .unwrap(),
                    ),
                }
            }
            (5, _) => {
                let views = [src, dst.as_view(), source.slice(..1).unwrap()];
                let many = stream
                    .map_or_else(|| device.read_many(&views), |it| it.read_many(&views)?.wait())
                    .unwrap();
                assert!(
                    *many[0] == values
                        && *many[1] == gather(&model, &to)
                        && *many[2] == theirs[..1]
                );
            }
            (_, None) => assert!(src.to_vec().unwrap() == values),
            (6, Some(stream)) => self.reads.push_back((stream.read(&src).unwrap(), values)),
            (_, Some(stream)) => self.leave(stream.read(&src).unwrap()),
        }

        let mut kept = vec![(source, theirs)];
        match self.rng.u8(..16) {
            0 => assert!(buffer.to_vec().unwrap() == model),
            1 | 2 => self.leave(buffer),
            3 if model.len() > 1 => {
                let at = self.rng.usize(1..model.len());
                kept.extend([
                    (buffer.split_off(at).unwrap(), model.split_off(at)),
                    (buffer, model),
                ]);
            }
            _ => kept.push((buffer, model)),
        }
        self.world.buffers.lock().unwrap().extend(kept);
        self.settle(8);
    }

    /// Checks its reads, and lets go of what it has forgotten, until `keep` of each are left.
    fn settle(&mut self, keep: usize) {
        for (read, expected) in self.reads.drain(..self.reads.len().saturating_sub(keep)) {
            assert!(*read.wait().unwrap() == expected);
        }
        let old = self.forgotten.drain(..self.forgotten.len().saturating_sub(keep));
        old.for_each(|it| drop(ManuallyDrop::into_inner(it)));
    }
}

/// Runs each thread while `go_on` accepts its count of steps. Returns the steps of all.
fn run(
    device: &Device,
    seed: u64,
    threads: u64,
    large: u32,
    go_on: impl Fn(usize) -> bool + Sync,
) -> usize {
    let streams =
        [0, 0, 1].map(|priority| device.stream_builder().priority(priority).build().unwrap());
    let (world, go_on) =
        (&World { device: device.clone(), streams, buffers: Mutex::default() }, &go_on);
    let act = move |thread| {
        let rng = Rng::with_seed(seed.wrapping_mul(threads).wrapping_add(thread));
        let mut actor =
            Actor { world, rng, large, reads: VecDeque::new(), forgotten: VecDeque::new() };
        let steps =
            (0..).take_while(|&step| go_on(step)).map(|_| actor.step()).fold(0, |all, ()| all + 1);
        actor.settle(0);
        steps
    };
    let steps = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..threads).map(|thread| scope.spawn(move || act(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    world.streams.iter().for_each(|stream| stream.synchronize().unwrap());
    assert!(
        world
            .buffers
            .lock()
            .unwrap()
            .iter()
            .all(|(buffer, model)| buffer.to_vec().unwrap() == *model)
    );
    steps
}

pub fn any_program_agrees_with_the_model(target: Target) {
    assert_eq!(run(&target.device(), target.seed(), 4, 4, |step| step < 150), 600);
}

/// A million steps, or on a GPU two minutes with 16 threads.
pub fn memory_stays_flat(target: Target) {
    const MIB: usize = 1 << 20;
    let (device, mut rounds) = (target.device(), Vec::new());
    for seed in 0..10 {
        let end = Instant::now() + Duration::from_secs(12);
        let steps = match target {
            Target::Gpu { .. } => run(&device, seed, 16, 4, |_| Instant::now() < end),
            _ => run(&device, seed, 4, 100, |step| step < 25_000),
        };
        pitchline::shutdown();
        let stats = device.stats();
        assert_eq!([stats.device.live, stats.pinned.live, stats.pageable.live], [0; 3]);
        let held = stats.device.cached + stats.pinned.cached;
        device.trim();
        let [_, resident] = crate::common::memory_in_use();
        println!(
            "{steps} steps; {} MiB in the pools; {} MiB resident after a trim",
            held / MIB,
            resident / MIB
        );
        rounds.push(resident);
    }
    assert!(rounds[9] < rounds[2] + 64 * MIB, "{rounds:?}");
}
