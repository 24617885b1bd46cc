/** On the scale set of a WorkerPool: the name of its MasterPool. A Cluster that names that pool finds its nodes by it. */
export const masterPoolTag = "trimtab-master-pool";
