#include "programs/decoder/tree.h"

#include "formats/trace_unit.h"

/* The trace unit synchronizes this often, so damage reaches no further. */
#define STRETCH_BYTES 4096
#define READ_BYTES (16 * STRETCH_BYTES)
#define FRAME_BYTES 16

/* From 1.5.4 on, the library can tell that code is not what was traced. */
#ifdef OCSD_OPFLG_N_UNCOND_DIR_BR_CHK
#define WRONG_CODE_CHECKS                                                 \
	(OCSD_OPFLG_N_UNCOND_DIR_BR_CHK | OCSD_OPFLG_CHK_RANGE_CONTINUE | \
	 ETM4_OPFLG_PKTDEC_AA64_OPCODE_CHK)
#else
#define WRONG_CODE_CHECKS 0
#endif

#define COMMON_REGISTERS(unit)                                                        \
	.reg_idr0 = (unit)->idr0, .reg_idr1 = (unit)->idr1, .reg_idr2 = (unit)->idr2, \
	.reg_idr8 = (unit)->idr8, .reg_configr = (unit)->configr,                     \
	.reg_traceidr = (unit)->trace_id, .core_prof = profile_CortexA

static bool add_decoder(dcd_tree_handle_t handle, const struct trace_unit *unit)
{
	unsigned int minor_version = unit->idr1 >> 4 & 0xf;
	ocsd_ete_cfg ete = { COMMON_REGISTERS(unit), .reg_devarch = unit->devarch,
			     .arch_ver = ARCH_AA64 };
	ocsd_etmv4_cfg etm = { COMMON_REGISTERS(unit),
			       .arch_ver = minor_version >= 4 ? ARCH_AA64 : ARCH_V8 };
	bool is_ete = DEVARCH_IS_ETE(unit->devarch);

	return ocsd_dt_create_decoder(
		       handle, is_ete ? OCSD_BUILTIN_DCD_ETE : OCSD_BUILTIN_DCD_ETMV4I,
		       OCSD_CREATE_FLG_FULL_DECODER | WRONG_CODE_CHECKS,
		       is_ete ? (void *)&ete : (void *)&etm, &(unsigned char){ 0 }) == OCSD_OK;
}

#define ETM_4_4_IDR1 0x4100f440

/* Older libraries take no packet sink for ETE, whose ordinary packets are those of ETMv4.4. */
static bool add_parser(const struct tree *tree, const struct trace_unit *unit)
{
	ocsd_etmv4_cfg etm = { COMMON_REGISTERS(unit), .arch_ver = ARCH_V8 };
	unsigned char id;

	if (DEVARCH_IS_ETE(unit->devarch))
		etm.reg_idr1 = ETM_4_4_IDR1;
	return quick_suits(unit) &&
	       ocsd_dt_create_decoder(tree->handle, OCSD_BUILTIN_DCD_ETMV4I,
				      OCSD_CREATE_FLG_PACKET_PROC, &etm, &id) == OCSD_OK &&
	       ocsd_dt_attach_packet_callback(tree->handle, id, OCSD_C_API_CB_PKT_SINK,
					      quick_packet,
					      &tree->quick->walkers[unit->trace_id]) == OCSD_OK;
}

static void destroy(struct tree *tree)
{
	if (tree->handle)
		ocsd_destroy_dcd_tree(tree->handle);
	tree->handle = NULL;
}

/* 1.3.3 needs the output set after the decoders are made. */
static bool create(struct tree *tree, struct flow *flow)
{
	bool made;

	tree->handle = ocsd_create_dcd_tree(
		tree->formatted ? OCSD_TRC_SRC_FRAME_FORMATTED : OCSD_TRC_SRC_SINGLE,
		OCSD_DFRMTR_FRAME_MEM_ALIGN | OCSD_DFRMTR_RESET_ON_4X_FSYNC);
	made = tree->handle && tree->unit_count;
	for (size_t i = 0; made && i < tree->unit_count; i++)
		made = tree->quick ? add_parser(tree, &tree->units[i]) :
				     add_decoder(tree->handle, &tree->units[i]);
	if (made && !tree->quick)
		made = ocsd_dt_set_gen_elem_outfn(tree->handle, flow_element, flow) == OCSD_OK;
	if (!made)
		destroy(tree);
	return tree->handle;
}

static ocsd_datapath_resp_t signal_tree(const struct tree *tree, ocsd_datapath_op_t operation)
{
	return ocsd_dt_process_data(tree->handle, operation, 0, 0, NULL, NULL);
}

bool tree_prepare(struct tree *tree, bool formatted, const struct trace_unit *units, size_t count,
		  struct flow *flow)
{
	if (tree->quick)
		quick_begin(tree->quick, units, count);
	if (tree->handle && tree->formatted == formatted && tree->unit_count == count &&
	    memcmp(tree->units, units, count * sizeof(*units)) == 0) {
		/* This is the only way to empty the library's cache of code. */
		if (!tree->quick)
			ocsd_dt_remove_mem_acc(tree->handle, 0, OCSD_MEM_SPACE_ANY);
		signal_tree(tree, OCSD_OP_RESET);
	} else {
		destroy(tree);
		tree->formatted = formatted;
		tree->unit_count = count;
		memcpy(tree->units, units, count * sizeof(*units));
		if (!create(tree, flow))
			return false;
	}
	return tree->quick ||
	       ocsd_dt_add_callback_trcid_mem_acc(tree->handle, 0, UINT64_MAX, OCSD_MEM_SPACE_ANY,
						  flow_read_code, flow) == OCSD_OK;
}

static void recover(struct tree *tree, struct flow *flow)
{
	if (tree->quick)
		tree->quick->gave_up = true;
	flow_fail(flow);
	signal_tree(tree, OCSD_OP_RESET);
}

static void decode_stretch(struct tree *tree, uint32_t index, const uint8_t *bytes, uint32_t size,
			   struct flow *flow)
{
	for (uint32_t done = 0, used = 1; done < size && used; done += used) {
		used = 0;
		if (OCSD_DATA_RESP_IS_FATAL(ocsd_dt_process_data(tree->handle, OCSD_OP_DATA,
								 index + done, size - done,
								 bytes + done, &used))) {
			recover(tree, flow);
			return;
		}
	}
}

static bool gave_up(const struct tree *tree)
{
	return tree->quick && tree->quick->gave_up;
}

bool tree_decode(struct tree *tree, int fd, const struct job *job, struct flow *flow)
{
	static uint8_t bytes[READ_BYTES];
	uint64_t size = job->size - (tree->formatted ? job->size % FRAME_BYTES : 0);

	for (uint64_t done = 0; done < size && !gave_up(tree); done += STRETCH_BYTES) {
		uint64_t left = size - done;

		if (done % READ_BYTES == 0 &&
		    pread(fd, bytes, MIN(left, READ_BYTES), job->offset + done) !=
			    (ssize_t)MIN(left, READ_BYTES)) {
			flow_fail(flow);
			return true;
		}
		tally_ripen(flow->tally);
		decode_stretch(tree, flow->index += STRETCH_BYTES, bytes + done % READ_BYTES,
			       MIN(left, STRETCH_BYTES), flow);
	}
	if (OCSD_DATA_RESP_IS_FATAL(signal_tree(tree, OCSD_OP_EOT)))
		recover(tree, flow);
	return !gave_up(tree);
}
