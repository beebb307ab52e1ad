//! Nothing, so that the start-up code and the reports can be taken off the size of `footprint`.

#![no_std]
#![no_main]

boards::program!(|| {});
