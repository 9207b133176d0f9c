//! The macro that declares a family of events.

/// Declares an enum of bodies, with each body's stored code and public name.
///
/// A row is `code Body "name" retention`. The retention is `erasable` for content, which is removed when its
/// owner is erased, and `permanent` for decisions, usage and lifecycle. Codes are stored, so a code is never
/// changed or reused. The order of the rows doesn't matter.
macro_rules! family {
    (@erasable erasable) => { true };
    (@erasable permanent) => { false };
    ($(#[$doc:meta])* $family:ident in $variant:ident = $number:literal {
        $($code:literal $body:ident $name:literal $retention:ident,)*
    }) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        #[allow(clippy::large_enum_variant, reason = "records are shared by pointer, not moved")]
        pub enum $family {
            $(#[doc = concat!("`", $name, "`")] $body($body),)*
        }

        impl $family {
            pub(super) const KINDS: &[$crate::event::KindRow] = &[$($crate::event::KindRow {
                kind: <$body as $crate::Payload>::KIND,
                name: $name,
                erasable: family!(@erasable $retention),
                decode: |bytes| $crate::codec::decode_body::<$body>(bytes).map(Into::into),
                #[cfg(test)]
                sample: |sampler| <$body as serde::Deserialize>::deserialize(sampler).map(Into::into),
            },)*];

            pub(super) fn kind(&self) -> $crate::Kind {
                match *self {
                    $(Self::$body(_) => <$body as $crate::Payload>::KIND,)*
                }
            }

            pub(super) fn encode(&self, replace: $crate::codec::Replace<'_>) -> Result<Vec<u8>, $crate::codec::CodecError> {
                match *self {
                    $(Self::$body(ref body) => $crate::codec::encode_with(body, replace),)*
                }
            }

            pub(super) fn to_json(&self) -> serde_json::Result<serde_json::Value> {
                match *self {
                    $(Self::$body(ref body) => serde_json::to_value(body),)*
                }
            }
        }

        $(
            impl From<$body> for $crate::Event {
                fn from(body: $body) -> Self {
                    Self::$variant($family::$body(body))
                }
            }

            impl $crate::Payload for $body {
                const KIND: $crate::Kind = $crate::event::Kind($number * 256 + $code);

                fn of(event: &$crate::Event) -> Option<&Self> {
                    match event {
                        $crate::Event::$variant($family::$body(body)) => Some(body),
                        _ => None,
                    }
                }
            }
        )*
    };
}
