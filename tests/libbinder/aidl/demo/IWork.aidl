package demo;

import demo.ISleeper;

interface IWork {
    int cheap(int x);
    long burn(int ms); // Uses that much CPU time.
    void locked(); // Waits for the lock that the Looper thread holds.
    oneway void notify(int ms); // Uses that much CPU time.
    void hang(int ms); // Replies after that long, or after the next release.
    void release();
    void relay(ISleeper sleeper, int ms); // Calls the sleeper back.
    byte[] fetch(int ms, int size); // Replies after that long.
    void die();
}
