/* A stand-in for libnvidia-ml.so.1, with two cards. Files in the folder STATE say what is wrong with them. */
#include <stdio.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, INSUFFICIENT_SIZE = 7, GPU_IS_LOST = 15 };
struct card { const char *uuid, *name; unsigned long long megabytes; int major, minor; };
struct process { unsigned pid; unsigned long long memory; unsigned instances[2]; };
static struct card cards[] = {{"GPU-aaaa-1", "Tesla T4", 15360, 7, 5}, {"GPU-bbbb-2", "NVIDIA A100", 40960, 8, 0}};

static int number_in(const char *path) {
    int number = 0;
    FILE *file = fopen(path, "r");
    if (file) {
        if (fscanf(file, "%d", &number) != 1) number = 0;
        fclose(file);
    }
    return number;
}

int nvmlInitWithFlags(unsigned flags) { return number_in(STATE "/error"); }
int nvmlSystemGetCudaDriverVersion(int *version) { *version = 12040; return SUCCESS; }
int nvmlSystemGetDriverVersion(char *text, unsigned size) { snprintf(text, size, "550.54.15"); return SUCCESS; }
int nvmlDeviceGetCount_v2(unsigned *count) { *count = 2; return SUCCESS; }
int nvmlDeviceGetName(struct card *card, char *text, unsigned size) { snprintf(text, size, "%s", card->name); return SUCCESS; }
int nvmlDeviceGetUUID(struct card *card, char *text, unsigned size) { snprintf(text, size, "%s", card->uuid); return SUCCESS; }
int nvmlDeviceGetMigMode(struct card *card, unsigned *current, unsigned *pending) { return NOT_SUPPORTED; }
int nvmlDeviceGetMemoryInfo(struct card *card, unsigned long long *total) { *total = card->megabytes << 20; return SUCCESS; }

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct card **card) {
    *card = &cards[index];
    return index == 0 && number_in(STATE "/lost") ? GPU_IS_LOST : SUCCESS;
}

int nvmlDeviceGetCudaComputeCapability(struct card *card, int *major, int *minor) {
    *major = card->major;
    *minor = card->minor;
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(struct card *card, unsigned *count, struct process *processes) {
    unsigned pid = card == &cards[1] ? number_in(STATE "/pid") : 0, room = *count;
    *count = pid != 0;
    if (*count > room) return INSUFFICIENT_SIZE;
    if (pid) processes[0].pid = pid;
    return SUCCESS;
}
