//! Tests of the frozen encoding of envelopes and packs, and of reading damaged packs.

use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{
    BeingId, Draft, OwnerErased, ProjectId, SoulWritten, WorkKind,
    log::{Batch, tables::Tables},
};

const ENVELOPE: &str = "\
    fb2d010a0200fb0501fd00a0b8304603000001fb2b01010209bc75ef7aad5064fb0180671896421c23e33365b537641e\
    673ee9c628877a180d0707070707070707070707070707070707070707070707070707070707070707";
const ENVELOPE_HASH: &str = "c8ac902ffd157b3eca7bdda111afefcea69f7cd1fbec1f6027a67498aa5b8da5";
const PACK_CONTENT: &str = "\
    0000006c030a02fb2d01fb0501fd00a0b830460300000102010209000201fb180100030ac8ac902f000a0201fb050100\
    000209fb234e0102c60ff47ce6ffecae69546a84b7fc7177f84ed7cb6a39efd65bf0ef4f16fce100c997bb430000fb2f\
    0102000000020001020209709fc41701084265206b696e642e0209";
/// A pack as the first version wrote it. Another zstd version may compress differently, but must read this.
const PACK: &str = "\
    000000000000012d000000000000012f0107070707070707070707070707070707070707070707070707070707070707\
    07709fc417c1644b91d4b21760b363f411ee01f34033f61ab167377ae989723cdb28b52ffd207bd903000000006c030a\
    02fb2d01fb0501fd00a0b830460300000102010209000201fb180100030ac8ac902f000a0201fb050100000209fb234e\
    0102c60ff47ce6ffecae69546a84b7fc7177f84ed7cb6a39efd65bf0ef4f16fce100c997bb430000fb2f010200000002\
    0001020209709fc41701084265206b696e642e0209";

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

fn unhex(text: &str) -> Vec<u8> {
    let pairs = text.as_bytes().chunks(2).map(|pair| str::from_utf8(pair).unwrap());
    pairs.map(|pair| u8::from_str_radix(pair, 16).unwrap()).collect()
}

/// Events 301 to 303: an inline body, one in a file, and every kind of change.
fn events() -> Vec<StagedEvent> {
    let mut tables = Tables::default();
    (tables.head, tables.head_hash) = (Seq(300), Hash([7; 32]));
    let (stream, owner) = (Stream::Being(BeingId(Seq(2))), Owner::Project(ProjectId(Seq(9))));
    let mut batch = Batch::new(&tables, Timestamp(1_800_000_000_000), Default::default());
    batch.is_salted = false;
    batch.add(Draft::new(stream, SoulWritten { text: "Be kind.".into() }).caused_by(Seq(299)));
    batch.add(Draft::new(stream, SoulWritten { text: "a".repeat(20_000) }).owned_by(owner));
    batch.add(Draft::new(Stream::Engine, OwnerErased { owner }));
    let mut events = batch.finish().unwrap();
    events[0].changes = vec![Change::Close(Seq(280)), Change::Open(WorkKind::Due(Timestamp(5)))];
    events
}

fn content(pack: &[u8]) -> Vec<u8> {
    zstd::bulk::decompress(Header::split(pack).unwrap().1, MAX_UNPACKED_BYTES).unwrap()
}

fn with_content(content: &[u8]) -> Vec<u8> {
    let header = Header::split(&unhex(PACK)).unwrap().0;
    [header.to_bytes(), zstd::bulk::compress(content, 1).unwrap()].concat()
}

fn envelopes(pack: &[u8]) -> Result<Vec<Envelope>, LogError> {
    Ok(Pack::read(pack, Seq(301))?.events.into_iter().map(|stored| stored.envelope).collect())
}

fn written_envelopes() -> Vec<Envelope> {
    events().iter().map(|event| event.record.envelope.clone()).collect()
}

#[test]
fn the_kinds_of_open_work_are_frozen() {
    use WorkKind::{Call, Due, Question, Request, Turn};
    assert_eq!(
        hex(&codec::encode(&[Turn, Call, Question, Due(Timestamp(5)), Request]).unwrap()),
        "000102030a04"
    );
}

#[test]
fn an_envelope_and_its_hash_are_frozen() {
    let envelope = &written_envelopes()[0];
    assert_eq!(hex(&codec::encode(envelope).unwrap()), ENVELOPE);
    assert_eq!(envelope.hash().to_string(), ENVELOPE_HASH);
    assert_eq!(envelope.hash(), Hash::of(&unhex(ENVELOPE)));
}

#[test]
fn a_pack_is_frozen() {
    let packs = Packer::new().unwrap().pack(&events()).unwrap();
    let [(Seq(303), written)] = &packs[..] else { panic!("these fit in one pack") };
    let golden = unhex(PACK);
    assert_eq!(Header::split(written).unwrap().0, Header::split(&golden).unwrap().0);
    assert_eq!(hex(&content(written)), PACK_CONTENT);
    assert_eq!(envelopes(&golden), Ok(written_envelopes()));
    let read = Pack::read(&golden, Seq(301)).unwrap().events;
    assert!(read.iter().map(|stored| &stored.changes).eq(events().iter().map(|event| &event.changes)));
}

#[test]
fn an_edited_body_is_pinned_to_its_event() {
    let mut content = unhex(PACK_CONTENT);
    *content.last_mut().unwrap() ^= 1;
    assert!(matches!(envelopes(&with_content(&content)), Err(LogError::Damaged { at: Seq(303), .. })));
}

#[test]
fn the_chain_holds_when_bodies_are_dropped() {
    let events = events();
    let times = [Timestamp(0), events[0].record.time(), events[1].record.time()];
    let dropped = |(event, time): (&StagedEvent, _)| Entry {
        body: StoredBody::Dropped(event.record.envelope.body_hash),
        ..Entry::of(event, time)
    };
    let entries: Vec<_> = events.iter().zip(times).map(dropped).collect();
    let header = Header::split(&unhex(PACK)).unwrap().0;
    let compacted = Packer::new().unwrap().join(header, &entries, [].into_iter()).unwrap();
    assert_eq!(envelopes(&compacted), Ok(written_envelopes()));
}

#[test]
fn no_cut_or_changed_byte_yields_other_envelopes() {
    let expected = written_envelopes();
    type ToPack = fn(&[u8]) -> Vec<u8>;
    let forms: [(_, ToPack); 2] = [(unhex(PACK), <[u8]>::to_vec), (unhex(PACK_CONTENT), with_content)];
    for (intact, to_pack) in forms {
        for at in 0..intact.len() {
            assert!(envelopes(&to_pack(&intact[..at])).is_err());
            for value in [0, 1, 0xfc, 0xfd, 0xff, intact[at] ^ 4] {
                let mut bytes = intact.clone();
                bytes[at] = value;
                assert!(envelopes(&to_pack(&bytes)).ok().is_none_or(|read| read == expected));
            }
        }
    }
}

#[test]
fn a_pack_cannot_ask_for_much_memory() {
    let endless_list = [&9u32.to_be_bytes()[..], &[0xfd], &[0xff; 8]].concat();
    for content in [endless_list, vec![0; 8 << 20]] {
        assert!(matches!(envelopes(&with_content(&content)), Err(LogError::Damaged { .. })));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn random_bytes_are_refused(bytes in prop::collection::vec(any::<u8>(), 0..200)) {
        let as_entries = [&(bytes.len() as u32).to_be_bytes()[..], &bytes].concat();
        prop_assert!(envelopes(&bytes).is_err() && envelopes(&with_content(&as_entries)).is_err());
    }
}
