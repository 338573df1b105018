/*
 * bare_decode TRACE CODE ADDRESS: the benchmark's floor. libopencsd alone counts the
 * instructions of juno-cc1's formatted trace, in records of 1 MiB, with CODE at ADDRESS.
 */
#include <inttypes.h>
#include <opencsd/c_api/opencsd_c_api.h>
#include <stdio.h>
#include <stdlib.h>

static uint8_t trace[1 << 20], code[4 << 20];

static ocsd_datapath_resp_t count(const void *sum, ocsd_trc_index_t index, uint8_t trace_id,
				  const ocsd_generic_trace_elem *element)
{
	if (element->elem_type == OCSD_GEN_TRC_ELEM_INSTR_RANGE)
		*(uint64_t *)sum += element->num_instr_range;
	return OCSD_RESP_CONT;
}

int main(int argc, char **argv)
{
	static const ocsd_etmv4_cfg unit = { .reg_idr0 = 0x28000ea1,
					     .reg_idr1 = 0x4100f400,
					     .reg_idr2 = 0x488,
					     .reg_configr = 1,
					     .reg_traceidr = 0x12,
					     .arch_ver = ARCH_V8,
					     .core_prof = profile_CortexA };
	dcd_tree_handle_t tree =
		ocsd_create_dcd_tree(OCSD_TRC_SRC_FRAME_FORMATTED,
				     OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
	FILE *traces = argc == 4 ? fopen(argv[1], "re") : NULL;
	FILE *image = traces ? fopen(argv[2], "re") : NULL;
	uint64_t instructions = 0;
	uint32_t size;

	if (!image)
		exit(EXIT_FAILURE);
	ocsd_dt_create_decoder(tree, OCSD_BUILTIN_DCD_ETMV4I, OCSD_CREATE_FLG_FULL_DECODER, &unit,
			       &(unsigned char){ 0 });
	ocsd_dt_set_gen_elem_outfn(tree, count, &instructions);
	ocsd_dt_add_buffer_mem_acc(tree, strtoull(argv[3], NULL, 0), OCSD_MEM_SPACE_ANY, code,
				   fread(code, 1, sizeof(code), image));
	while ((size = fread(trace, 1, sizeof(trace), traces))) {
		ocsd_dt_process_data(tree, OCSD_OP_RESET, 0, 0, NULL, NULL);
		ocsd_dt_process_data(tree, OCSD_OP_DATA, 0, size, trace, &(uint32_t){ 0 });
		ocsd_dt_process_data(tree, OCSD_OP_EOT, 0, 0, NULL, NULL);
	}
	printf("%" PRIu64 "\n", instructions);
	exit(EXIT_SUCCESS);
}
