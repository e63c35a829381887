//! Regions, keys, put, get and atomics, while the owner makes no call.

mod common;

use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

use common::{context, context_over, isolated, pair};
use rstest::rstest;
use rucx_gtest::{Tl, network_tests};
use rucx_ucp::{Access, Atomic, Pieces, Region, RemoteKey, Status, Worker};

const LEN: usize = 1 << 20;

/// A region, a key to it, and the owner's worker.
fn share(transport: Tl, allocated: bool, access: Access) -> (Region, RemoteKey, Worker) {
    let context = context_over(transport);
    let region =
        if allocated { Region::allocate(&context, LEN, access) } else { Region::from_vec(vec![0; LEN], access) };
    let (region, owner) = (region.unwrap(), Worker::new(&context).unwrap());
    let endpoint = Worker::new(&context).unwrap().connect(&owner.address()).unwrap();
    let key = endpoint.unpack_key(&region.key()).unwrap();
    (region, key, owner)
}

network_tests! {
    #[rstest]
    fn data_arrives_in_every_form(#[values(Tl::Shm, Tl::Tcp)] transport: Tl, #[values(false, true)] allocated: bool) {
        isolated(|| {
            let (region, key, _owner) = share(transport, allocated, Access::all());
            for len in [1, 21, LEN - 3] {
                let data: Vec<_> = (len..2 * len).map(|at| (at % 251) as u8).collect();
                let mut room = vec![0; len];
                key.put(3, &data).unwrap();
                key.endpoint().flush().unwrap();
                region.read(3, &mut room).unwrap();
                assert!(room == data);

                room.reverse();
                region.write(2, &room).unwrap();
                let mut got = vec![0; len];
                key.get(2, &mut got).unwrap();
                assert!(got == room);

                let halves = Pieces(vec![data[..len / 2].to_vec(), data[len / 2..].to_vec()]);
                let (got, pieces) = key.endpoint().worker().block_on(async {
                    key.start_put(1, halves).await.0.unwrap();
                    key.endpoint().worker().fence();
                    key.start_get(1, Pieces(vec![vec![0; len - 1], vec![0; 1]])).await
                });
                assert!(got == Ok(len) && pieces.0.concat() == data);
            }
            assert_eq!(key.endpoint().transport(), transport.name());
            assert_eq!(region.into_vec()[1], ((LEN - 3) % 251) as u8);
        });
    }

    #[rstest]
    fn atomics_give_the_old_value(#[values(Tl::Shm, Tl::Tcp)] transport: Tl, #[values(false, true)] allocated: bool) {
        isolated(|| {
            let (region, key, _owner) = share(transport, allocated, Access::all());
            let steps = [
                (Atomic::Add(0b1100_u64), 0),
                (Atomic::And(0b0110), 0b1100),
                (Atomic::Or(0b0101), 0b0100),
                (Atomic::Xor(0b0011), 0b0101),
                (Atomic::Swap(1 << 40), 0b0110),
                (Atomic::CompareAndSwap { expected: 0, new: 1 }, 1 << 40),
                (Atomic::CompareAndSwap { expected: 1 << 40, new: 2 }, 1 << 40),
            ];
            for (atomic, old) in steps {
                key.post(0, atomic).unwrap();
                drop(key.start_fetch(8, atomic));
                assert_eq!(key.fetch(16, atomic), Ok(old));
                assert_eq!(key.start_fetch(24, atomic).wait(), Ok(old));
                assert_eq!(key.endpoint().worker().block_on(key.start_fetch(32, atomic)), Ok(old));
            }
            assert_eq!([0, 8, 16, 24, 32].map(|at| region.atomic_u64(at).unwrap().load(SeqCst)), [2; 5]);

            region.atomic_u32(40).unwrap().store(u32::MAX, SeqCst);
            assert_eq!(key.start_fetch(40, Atomic::Add(1_u32)).wait(), Ok(u32::MAX));
            assert_eq!(region.atomic_u64(40).unwrap().load(SeqCst), 0);
        });
    }

    #[rstest]
    fn a_bad_access_says_why(#[values(Tl::Shm, Tl::Tcp)] transport: Tl, #[values(false, true)] allocated: bool) {
        isolated(|| {
            let (region, key, _owner) = share(transport, allocated, Access::READ);
            assert!(key.put(0, &[1]).unwrap_err().message.contains("Access::WRITE"));
            assert!(key.start_fetch(0, Atomic::Add(1_u32)).wait().unwrap_err().message.contains("Access::WRITE"));
            for offset in [LEN - 1, usize::MAX] {
                assert!(key.start_get(offset, vec![0; 2]).wait().0.unwrap_err().message.contains("do not fit"));
                assert_eq!(region.write(offset, &[1; 2]).unwrap_err().status, Status::INVALID_ADDR);
            }
            assert!(region.atomic_u64(4).is_err() && region.atomic_u32(LEN).is_err());
            assert!(key.endpoint().unpack_key(&region.key()[1..]).is_err());
            assert!(region.into_vec() == vec![0; LEN]);

            let (region, key, _owner) = share(transport, allocated, Access::all());
            assert!(key.post(4, Atomic::Add(1_u64)).unwrap_err().message.contains("not aligned"));
            drop(region);
            assert!(key.put(0, &[1]).and_then(|()| key.endpoint().flush()).unwrap_err().message.contains("refused"));
            assert_eq!(key.get(0, &mut [0; 8]).unwrap_err().status, Status::INVALID_ADDR);
        });
    }
}

#[test]
fn atomics_on_mapped_memory_fail_once_the_peer_is_known_to_be_gone() {
    let (endpoint, owner) = pair();
    let region = Region::allocate(&context(), 4096, Access::all()).unwrap();
    let key = endpoint.unpack_key(&region.key()).unwrap();
    endpoint.send(1, b"x").unwrap();
    (0..2).for_each(|_| _ = key.fetch(0, Atomic::Add(1_u64)).unwrap());
    drop(owner);
    let began = Instant::now();
    while key.fetch(0, Atomic::Add(1_u64)).is_ok() {
        assert!(began.elapsed() < Duration::from_secs(2), "still succeeds, with failure = {:?}", endpoint.failure());
    }
}

#[test]
fn closing_one_endpoint_does_not_swallow_the_refusal_of_anothers_put() {
    let (endpoint, owner) = pair();
    let other = endpoint.worker().connect(&owner.address()).unwrap();
    let region = Region::from_vec(vec![0; 64], Access::all()).unwrap();
    let key = endpoint.unpack_key(&region.key()).unwrap();
    drop(region);
    key.put(0, b"lost").unwrap();
    let results = (other.close().map_err(|e| e.status), endpoint.flush().map_err(|e| e.status));
    assert_eq!(results, (Ok(()), Err(Status::INVALID_ADDR)));
}
