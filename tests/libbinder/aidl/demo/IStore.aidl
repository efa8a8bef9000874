package demo;

/* Its codes are those of IWork's first two methods. */
interface IStore {
    String get(String key); // Uses 5 ms of CPU time.
    void put(String key, String value);
}
