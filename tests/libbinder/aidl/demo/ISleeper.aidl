package demo;

interface ISleeper {
    void nap(int ms);
}
