"""Pools of threads and of processes, the second of which ends its workers by SIGTERM."""

import concurrent.futures
import multiprocessing
import zlib


def churn(seed):
    return zlib.crc32(bytes([seed]) * (8 << 20)) + sum(i * seed % 7 for i in range(300000))


with multiprocessing.Pool(2) as processes:
    print(processes.map(churn, [1, 2]))
with concurrent.futures.ThreadPoolExecutor(2) as threads:
    print(list(threads.map(churn, [3, 4])))
