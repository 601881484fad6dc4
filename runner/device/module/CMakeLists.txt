# The judge's half of the CUDA module. The tests link these objects with their stand-in too.
tolsweep_cuda_objects(ts_judge_objects runtime.c judge.cu)
target_link_libraries(tolsweep-cuda PRIVATE ts_judge_objects)
