mod processes;

pub use self::processes::*;
