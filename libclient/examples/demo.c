/* Three threads train on batches, until one meets a batch whose labels failed to load. */
#include <afterlog.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define WORKERS 3
#define STEPS 100
#define BATCH_SIZE 32
#define SHARD_SIZE 125

struct batch {
    int number;
    const int *labels;
};

static pthread_barrier_t end_of_step;

static const int *load_labels(int shard) {
    static const int labels[BATCH_SIZE] = {3, 1, 4, 1, 5, 9, 2, 6};
    if (shard == 0)
        return labels;
    AFTERLOG_DEBUG("shard-%03d.bin has no label section", shard);
    return NULL;
}

static double sample_loss(const struct batch *batch, int sample) {
    return 1.0 / (1 + batch->number + batch->labels[sample]);
}

__attribute__((noinline)) static double batch_loss(const struct batch *batch) {
    double sum = 0;
    for (int sample = 0; sample < BATCH_SIZE; sample++)
        sum += sample_loss(batch, sample);
    return sum / BATCH_SIZE;
}

static void *train(void *argument) {
    int worker = *(const int *)argument;
    char name[16];
    snprintf(name, sizeof name, "trainer-%d", worker);
    pthread_setname_np(pthread_self(), name);
    for (int step = 0; step < STEPS; step++) {
        struct batch batch = {.number = step * WORKERS + worker};
        afterlog_annotate("step", "%d", step);
        batch.labels = load_labels(batch.number / SHARD_SIZE);
        AFTERLOG_DEBUG("batch %d: labels at %p", batch.number, (const void *)batch.labels);
        double loss = batch_loss(&batch);
        AFTERLOG_DEBUG("batch %d: loss %.4f", batch.number, loss);
        pthread_barrier_wait(&end_of_step);
    }
    return NULL;
}

int main(void) {
    printf("training with %d workers\n", WORKERS);
    fflush(stdout);
    afterlog_annotate("dataset", "%s", "/data/train");
    AFTERLOG_INFO("starting %d workers for %d steps", WORKERS, STEPS);

    pthread_t threads[WORKERS];
    int numbers[WORKERS];
    pthread_barrier_init(&end_of_step, NULL, WORKERS);
    for (int i = 0; i < WORKERS; i++) {
        numbers[i] = i;
        int error = pthread_create(&threads[i], NULL, train, &numbers[i]);
        AFTERLOG_CHECK(error == 0, "cannot start worker %d", i);
    }
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
    return EXIT_SUCCESS;
}
