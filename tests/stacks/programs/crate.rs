mod shop {
    pub struct Basket;

    impl Basket {
        #[inline(always)]
        fn reserve(bytes: usize) -> Vec<u8> {
            Vec::with_capacity(bytes)
        }

        #[inline(never)]
        pub fn fill(bytes: usize) -> usize {
            let items = Self::reserve(bytes);
            unsafe { std::ptr::read_volatile(&items.as_ptr()) as usize }
        }
    }
}

fn main() {
    assert!(shop::Basket::fill(4000 + std::env::args().count()) != 0);
}
