// The calls that make batches slowly, and what to do about each.

#include "stoker/doctor/diagnose/library_calls.h"

namespace stoker::diagnose {
namespace {

constexpr CallKind kKinds[] = {
    {"from_pretrained|Tokenizer.from_file|Tokenizer.__init__|TokenizerFast.__init__|Resample.__init__|Spectrogram.__"
     "init__|MFCC.__init__| spacy.load|^ librosa.mel |Processor.__init__|Extractor.__init__",
     "from_pretrained(|.from_file(",
     {"build_once",
      "That object is built anew for each sample. Build it once, in the dataset's __init__, and reuse it.",
      "这个对象在每个样本上都重新构建。请在数据集的 __init__ 里构建一次，之后重复使用。"}},
    {" subprocess.| imageio_ffmpeg.| ffmpeg.| pydub.| audioread.| moviepy.| skvideo.| sox.| os.system| os.popen",
     "subprocess.|.stdout.read",
     {"decode_in_process",
      "A child process is started or waited for in each sample, and its time is not the disk's. Decode inside the "
      "worker, with soundfile for audio or PyAV for video, or decode each file once before training.",
      "每个样本都要启动或等待一个子进程，这段时间与磁盘无关。请在加载进程内解码（音频用 soundfile，视频用 "
      "PyAV），或在训练前把每个文件解码一次。"}},
    {" requests.| urllib| http.| httpx.| socket.| ssl.| botocore.| boto3.| s3fs.| gcsfs.| aiohttp.| pymongo.",
     "",
     {"download_once",
      "Each sample waits for the network. Download the data to a local disk once. Until then, reuse one connection in "
      "each worker.",
      "每个样本都在等待网络。请先把数据一次性下载到本地磁盘；在此之前，让每个加载进程复用同一个连接。"}},
    {"^ numpy.load |NpzFile|^ scipy.loadmat|^ scipy.load_npz",
     "np.load(",
     {"map_arrays",
      "np.load reads, and for .npz also unpacks, a whole array at each look-up. Save each array once as a plain .npy "
      "file, and map it into memory, so that only the rows that you index are read.",
      "np.load 每次都读入整个数组，.npz 还要解压。请把每个数组另存为普通的 .npy "
      "文件并映射到内存，这样只会读取被索引的行。"},
     "array = np.load(path, mmap_mode=\"r\")"},
    {".loadtxt|.genfromtxt|.read_csv|.read_table|.read_parquet|.read_json|.read_excel|.read_hdf|.read_row_group| csv.| "
     "linecache.",
     ".readlines(|.splitlines(",
     {"parse_table_once",
      "A whole file is parsed for each sample. Parse it once, in __init__ or into an .npy file, and index the result.",
      "每个样本都要解析整个文件。请在 __init__ 里解析一次（或转存为 .npy 文件），之后直接索引结果。"}},
    {"h5py.File.__init__|h5py.File.close|h5py.File.__exit__|ZipFile.__init__|TarFile.open|TarFile.getmember|lmdb.open|"
     "sqlite3.connect|ParquetFile.__init__|open_dataset|open_file",
     "",
     {"open_once",
      "The file is opened and its index read for each sample. Open it once in each worker, on the first sample and not "
      "in __init__, and keep it.",
      "每个样本都要打开文件并读取其索引。请让每个加载进程在取第一个样本时（不要在 __init__ "
      "里）打开一次，之后一直保留。"}},
    {" h5py.| tables.| netCDF4.| zarr.| xarray.",
     "",
     {"rechunk",
      "HDF5 and its kin read and unpack a whole chunk for each look-up. Rewrite the file with one sample in a chunk "
      "and no gzip or, if it fits, read it into memory once with [:].",
      "HDF5 之类的格式每次都要读入并解压整个数据块。请重写文件，让每块只含一个样本且不用 gzip；如果放得下，也可以用 "
      "[:] 一次读入内存。"},
     "new_file.create_dataset(name, data=array, chunks=(1, *array.shape[1:]))"},
    {"^ torch.load|pickle.load|joblib.load|dill.load",
     "",
     {"unpickle_once",
      "A whole pickle is read for each sample. Load it once and keep it or, if it is too large, store the samples as "
      "rows of an .npy file and map that into memory.",
      "每个样本都要读入整个 pickle。请只加载一次并保留；如果太大，就把样本按行存入 .npy 文件并映射到内存。"}},
    {"^ datasets.",
     "",
     {"format_rows",
      "Hugging Face's datasets reads and decodes every column of the rows that you index. Index a view that has only "
      "the columns which that line uses: make it once, with select_columns. For long lists of numbers, have it give "
      "arrays, with with_format(\"numpy\"). After shuffle or filter, call flatten_indices.",
      "Hugging Face 的 datasets 会读取并解码所取各行的每一列。请用 select_columns "
      "预先建一个只含该行代码所需列的视图，再对它索引；很长的数值列表可用 with_format(\"numpy\") "
      "直接得到数组；shuffle 或 filter 之后调用 flatten_indices。"}},
    {"Tokenizer|tokenize|tokenise| tokenizers.| sentencepiece.| tiktoken.| nltk.| spacy.| jieba.| sacremoses.",
     "okeniz|okenis|bpe|wordpiece",
     {"tokenise_once",
      "The same text is tokenised again in every epoch. Tokenise it once before training, in batches and with a fast "
      "tokeniser, and have the dataset return the stored ids.",
      "同样的文本每一轮都要重新分词。请在训练前用快速分词器成批地分词一次，让数据集直接返回保存好的 id。"}},
    {"^ pandas.|^ polars.",
     ".iloc[|.loc[",
     {"arrays_from_frame",
      "pandas is slow one row at a time, and a filter scans the whole table. In __init__, take the columns out with "
      "to_numpy(), or group the rows into a dict, and index that.",
      "pandas 逐行访问很慢，按条件筛选还会扫描整张表。请在 __init__ 里用 to_numpy() "
      "取出各列，或把各行分组放进字典，之后直接索引。"}},
    {"json.load| json.| orjson.| ujson.| xml.| lxml.| yaml.|literal_eval|^ eval ",
     "",
     {"parse_once",
      "Text is parsed again for each sample. Parse it once before training, and keep only the fields that you use, as "
      "arrays.",
      "每个样本都要重新解析文本。请在训练前解析一次，只把用到的字段存成数组。"}},
    {" tarfile.| zipfile.| gzip.| bz2.| lzma.| zlib.decompress| zstandard.",
     "",
     {"unpack_archive",
      "Samples are unpacked from an archive, and a compressed one is read from its start for each seek. Unpack it "
      "once, and read the plain files.",
      "样本要从压缩包里解出，而压缩包每次跳转都得从头读起。请先解压一次，再读取普通文件。"}},
    {".execute |.fetchone |.fetchall | sqlite3.| sqlalchemy.| psycopg",
     "",
     {"index_database",
      "Each sample runs a query. Look rows up by an indexed key, never with OFFSET, or read the table into memory "
      "once.",
      "每个样本都要执行一次查询。请按有索引的键查找，不要用 OFFSET；或者把整张表一次读入内存。"}},
    {" av.| decord.| torchcodec.| "
     "pytorchvideo.|read_video|VideoReader|VideoCapture|cap.read|cap.set|cap.grab|capture.read|capture.set|container.|."
     "to_ndarray|.to_image|.get_batch ",
     ".decode(video|container.de|VideoCapture|CAP_PROP_|cap.read|video.read|.grab(|.retrieve(|to_ndarray",
     {"decode_clip",
      "Video decoding takes the time. Seek once to the clip's start, and decode only its frames, in order. If it does "
      "so already, store the videos at the size that you train at and with a key frame every few frames, or store "
      "their frames.",
      "时间花在视频解码上。请只跳转一次到片段开头，再按顺序只解码需要的帧。如果已经这样做了，就按训练尺寸重新编码并每隔"
      "几帧放一个关键帧，或直接保存各帧。"},
     "ffmpeg -i in.mp4 -vf scale=-2:256 -g 8 out.mp4"},
    {"esample| resampy.| soxr.|^ librosa.load|pitch_shift|time_stretch",
     "",
     {"resample_once",
      "Audio is resampled in every epoch. Store it once as WAV at the rate that you train at, and load it without "
      "resampling. For changes of pitch or speed, store a few variants.",
      "音频每一轮都要重采样。请按训练用的采样率一次性存成 "
      "WAV，加载时不再重采样；如需变调或变速，可预先保存几个版本。"}},
    {" soundfile.|^ torchaudio.load| wave.|wavfile",
     "",
     {"read_excerpt",
      "Audio decoding takes the time. Read only the excerpt that you use (start and frames in soundfile, frame_offset "
      "and num_frames in torchaudio), and store the files as WAV.",
      "时间花在音频解码上。请只读取用到的片段（soundfile 的 start 和 frames，torchaudio 的 frame_offset 和 "
      "num_frames），并把文件存成 WAV。"}},
    {"stft|pectrogram|mfcc|MFCC|fbank|fft| librosa.| torchaudio.|FeatureExtractor| audiomentations.",
     "stft|pectrogram|mfcc|fbank|log_mel",
     {"store_features",
      "Audio features are computed in every epoch. Compute them once and store them or, where they follow a random "
      "augmentation, compute them for the whole batch on the GPU.",
      "音频特征每一轮都要重新计算。请计算一次并保存；如果它们在随机增强之后，就放到 GPU 上对整个批次计算。"}},
    {" networkx.| torch_geometric.| dgl.| rdkit.| igraph.| ase.| "
     "pymatgen.|matrix.__|_spbase.|IndexMixin|KDTree|shortest_path|.cdist|.eigs",
     "neighbo|adjacen|edge_index|subgraph",
     {"prepare_graphs",
      "Graphs are built or searched for each sample. Work out once, before training, whatever is not random, and keep "
      "it as arrays; keep neighbours as CSR arrays that can be sliced.",
      "每个样本都要构建或搜索图。请在训练前把不含随机性的部分算好并存成数组；邻居关系用可以直接切片的 CSR 数组保存。"}},
    {" nibabel.| SimpleITK.| pydicom.| monai.| torchio.| rasterio.| tifffile.| openslide.",
     "",
     {"prepare_volumes",
      "A whole scan is unpacked or resampled for each sample. Do that once, store the result as an uncompressed .npy "
      "file, and map it into memory to cut out each patch.",
      "每个样本都要解压或重采样整幅影像。请只做一次，把结果存成不压缩的 .npy 文件，再映射到内存里裁取小块。"},
     "array = np.load(path, mmap_mode=\"r\")"},
    {"ImageFile.load|^ PIL.open|^ PIL.Image.convert|imread|imdecode|decode_image|decode_jpeg|read_image|pil_loader|^ "
     "PIL.Image.resize|^ cv2.resize|Resize",
     "",
     {"store_smaller",
      "Decoding and shrinking images takes the time. Store them once near the size that you train at, as JPEG.",
      "时间花在解码和缩小图片上。请按接近训练的尺寸，把图片一次性存成 JPEG。"}},
    {".to_tensor |ToTensor.|.normalize |Normalize.",
     "",
     {"floats_on_gpu",
      "Turning images into floats takes the time. Have the loader give uint8 tensors, and scale and normalise each "
      "batch on the GPU.",
      "时间花在把图片转成浮点数上。请让加载器给出 uint8 张量，再在 GPU 上对整个批次做缩放和归一化。"}},
    {" PIL.| cv2.| albumentations.| torchvision.| skimage.| imgaug.| timm.| "
     "kornia.|scipy.rotate|scipy.zoom|_filter|map_coordinates|affine_transform",
     "",
     {"augment_less",
      "Augmenting images takes the time. Crop and shrink them first, and keep them as uint8 until the end, or augment "
      "whole batches on the GPU. If you use SciPy or scikit-image for it, OpenCV is faster.",
      "时间花在图像增强上。请先裁剪、缩小，直到最后都保持 uint8；也可以在 GPU 上对整个批次做增强。"
      "如果用的是 SciPy 或 scikit-image，换成 OpenCV 会更快。"}},
    {".listdir|.scandir|os.walk| glob.|.glob |.rglob|.iterdir",
     "",
     {"list_once", "A folder is listed for each sample. List it once, in __init__.",
      "每个样本都要列一遍目录。请在 __init__ 里只列一次。"}},
    {"deepcopy",
     "",
     {"copy_less", "Objects are deep-copied each time. Copy only the small part that is changed.",
      "每次都在深拷贝对象。请只复制会被修改的那一小部分。"}},
    {"random.choice|rng.choice|.multinomial|.permutation|.randperm|random.shuffle|random.sample",
     "",
     {"draw_once",
      "Each random draw goes through the whole population. Draw many at once and hand them out one by one, or draw an "
      "index with randint.",
      "每次随机抽取都要遍历整个总体。请一次抽取很多再逐个使用，或者用 randint 抽取下标。"}},
    {"^ torch.tensor |^ torch.as_tensor |^ torch.Tensor |^ torch.FloatTensor |^ torch.LongTensor |^ numpy.array |^ "
     "numpy.asarray ",
     "",
     {"convert_whole",
      "A list is converted one number at a time. If it is the same list each time, convert it once, in __init__. If it "
      "is a list of arrays, join them with np.stack, and convert the result with torch.from_numpy.",
      "列表是逐个数值转换的。如果每次都是同一个列表，请在 __init__ 里只转换一次；如果是由数组组成的列表，请先用 "
      "np.stack "
      "合并，再用 torch.from_numpy 转换。"}},
    {"^ torch.cat |^ numpy.concatenate |^ numpy.append |^ numpy.vstack |^ pandas.concat ",
     "",
     {"join_once", "If that joins a growing array again and again, collect the pieces in a list and join them once.",
      "如果这里在反复拼接一个不断变大的数组，请先把各段放进列表，最后只拼接一次。"}},
};

}  // namespace

std::span<const CallKind> loading_calls() { return kKinds; }

}  // namespace stoker::diagnose
