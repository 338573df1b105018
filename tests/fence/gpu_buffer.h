/* gpu_buffer.h: a dma-buf whose fence signals when told. vgem stands in for a GPU that draws. */
#pragma once

#include <stdint.h>

struct gpu_buffer {
	int device;
	int dma_buf;
	uint32_t handle;
	uint32_t pitch;
	uint32_t *pixels;
	uint32_t fence;
};

struct gpu_buffer gpu_buffer_new(uint32_t side);
void gpu_buffer_begin_job(struct gpu_buffer *buffer);
void gpu_buffer_end_job(const struct gpu_buffer *buffer);
