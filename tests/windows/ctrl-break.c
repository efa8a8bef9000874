/* Presses Ctrl-Break in droidperf.exe, as a console of Windows does: by starting a thread there. Wine's console kills the
 * program for that key. */
#include <windows.h>
#include <tlhelp32.h>

int main(void) {
    LPTHREAD_START_ROUTINE handle_key = (void *)GetProcAddress(GetModuleHandleA("kernelbase"), "CtrlRoutine");
    HANDLE processes = CreateToolhelp32Snapshot(TH32CS_SNAPPROCESS, 0);
    PROCESSENTRY32 entry = {.dwSize = sizeof entry};
    for (BOOL has_one = Process32First(processes, &entry); has_one; has_one = Process32Next(processes, &entry)) {
        if (strcmp(entry.szExeFile, "droidperf.exe") == 0) {
            HANDLE process = OpenProcess(PROCESS_ALL_ACCESS, FALSE, entry.th32ProcessID);
            return !CreateRemoteThread(process, NULL, 0, handle_key, (void *)CTRL_BREAK_EVENT, 0, NULL);
        }
    }
    return 1;
}
